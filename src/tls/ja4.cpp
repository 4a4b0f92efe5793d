#include "ja4.hpp"

#include <nettle/sha2.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "headgate/base/ascii.hpp"

namespace headgate::tls {
namespace {

constexpr uint16_t signature_algorithms_extension = 13;
constexpr uint16_t alpn_extension = 16;
constexpr uint16_t supported_versions_extension = 43;

constexpr std::string_view hex_digits = "0123456789abcdef";

/// RFC 8701 §2.
constexpr bool is_grease(uint16_t code) {
  return (code & 0x0f0f) == 0x0a0a && code >> 8 == (code & 0xff);
}

/// The codes of one vector, less GREASE. Its 16-bit length bounds them.
class Codes {
 public:
  void add(uint16_t code) {
    if (!is_grease(code)) codes_[size_++] = code;
  }
  void clear() { size_ = 0; }
  void sort() { std::sort(codes_.begin(), codes_.begin() + size_); }
  [[nodiscard]] std::span<const uint16_t> all() const { return {codes_.data(), size_}; }

 private:
  size_t size_ = 0;
  std::array<uint16_t, 32'767> codes_;  // Not cleared: a usual hello touches a few dozen.
};

/// SHA-256 of lists of codes, written in hexadecimal with commas, and underscores between lists.
class ListHash {
 public:
  ListHash() { sha256_init(&context_); }

  void add(std::span<const uint16_t> codes) {
    char separator = '_';
    for (const uint16_t code : codes) {
      const std::array text{separator, hex_digits[code >> 12], hex_digits[code >> 8 & 15],
                            hex_digits[code >> 4 & 15], hex_digits[code & 15]};
      const auto bytes = base::as_bytes({text.data(), text.size()}).subspan(empty_ ? 1 : 0);
      sha256_update(&context_, bytes.size(), bytes.data());
      separator = ',';
      empty_ = false;
    }
  }

  /// Twelve digits, all zero if nothing was added.
  void write(char* out) {
    std::array<uint8_t, SHA256_DIGEST_SIZE> digest{};
    if (!empty_) sha256_digest(&context_, digest.size(), digest.data());
    for (const uint8_t byte : std::span(digest).first<6>()) {
      *out++ = hex_digits[byte >> 4];
      *out++ = hex_digits[byte & 15];
    }
  }

 private:
  sha256_ctx context_;
  bool empty_ = true;
};

void write_count(size_t count, char* out) {
  count = std::min<size_t>(count, 99);
  out[0] = static_cast<char>('0' + count / 10);
  out[1] = static_cast<char>('0' + count % 10);
}

std::string_view version_label(uint16_t version) {
  switch (version) {
    case 0x0304: return "13";
    case 0x0303: return "12";
    case 0x0302: return "11";
    case 0x0301: return "10";
    case 0x0300: return "s3";
    case 0x0002: return "s2";
    case 0xfeff: return "d1";
    case 0xfefd: return "d2";
    case 0xfefc: return "d3";
    default: return "00";
  }
}

uint16_t highest_version(HandshakeReader versions) {
  uint16_t highest = 0;
  while (versions.left() >= 2) {
    if (const uint16_t version = versions.u16(); !is_grease(version)) {
      highest = std::max(highest, version);
    }
  }
  return highest;
}

/// Writes the first protocol's first and last characters, if there is one.
void write_protocol(HandshakeReader protocols, char* out) {
  const auto is_alphanumeric = [](uint8_t byte) {
    const char c = base::to_lower(static_cast<char>(byte));
    return base::is_digit(c) || (c >= 'a' && c <= 'z');
  };
  HandshakeReader name = protocols.vector8();
  while (name.left() == 2 && is_grease(HandshakeReader(name).u16())) name = protocols.vector8();
  if (name.left() == 0) return;
  const uint8_t first = HandshakeReader(name).u8();
  name.take(name.left() - 1);
  const uint8_t last = name.u8();
  const bool as_text = is_alphanumeric(first) && is_alphanumeric(last);
  out[0] = as_text ? static_cast<char>(first) : hex_digits[first >> 4];
  out[1] = as_text ? static_cast<char>(last) : hex_digits[last & 15];
}

// Where each part lies in a fingerprint such as t13d1516h2_8daaf6152771_e5627efa2ab1.
constexpr std::string_view blank_ja4 = "t00i000000_000000000000_000000000000";
constexpr size_t version_at = 1;
constexpr size_t destination_at = 3;
constexpr size_t cipher_count_at = 4;
constexpr size_t extension_count_at = 6;
constexpr size_t protocol_at = 8;
constexpr size_t cipher_hash_at = 11;
constexpr size_t extension_hash_at = 24;

void write_ciphers(const Offer& offer, Codes& codes, char* ja4) {
  for (HandshakeReader ciphers = offer.ciphers;
       ciphers.left() >= (offer.is_ssl2_format ? 3U : 2U);) {
    const bool is_tls_cipher = !offer.is_ssl2_format || ciphers.u8() == 0;
    if (const uint16_t code = ciphers.u16(); is_tls_cipher) codes.add(code);
  }
  write_count(codes.all().size(), ja4 + cipher_count_at);
  codes.sort();
  ListHash hash;
  hash.add(codes.all());
  hash.write(ja4 + cipher_hash_at);
}

void write_extensions(const Offer& offer, Codes& codes, char* ja4) {
  uint16_t version = offer.version;
  size_t count = 0;
  HandshakeReader algorithms;
  for (HandshakeReader extensions = offer.extensions; extensions.left() > 0;) {
    const uint16_t type = extensions.u16();
    HandshakeReader body = extensions.vector16();
    if (!is_grease(type)) ++count;
    if (type == server_name_extension) {
      ja4[destination_at] = 'd';
    } else if (type == alpn_extension) {
      write_protocol(body.vector16(), ja4 + protocol_at);
    } else {
      codes.add(type);
      if (type == supported_versions_extension) version = highest_version(body.vector8());
      if (type == signature_algorithms_extension) algorithms = body.vector16();
    }
  }
  version_label(version).copy(ja4 + version_at, 2);
  write_count(count, ja4 + extension_count_at);

  ListHash hash;
  codes.sort();
  hash.add(codes.all());
  codes.clear();
  while (algorithms.left() >= 2) codes.add(algorithms.u16());
  hash.add(codes.all());
  hash.write(ja4 + extension_hash_at);
}

}  // namespace

std::array<char, 36> ja4_of(const Offer& offer) {
  std::array<char, 36> ja4{};
  blank_ja4.copy(ja4.data(), ja4.size());
  Codes codes;
  write_ciphers(offer, codes, ja4.data());
  codes.clear();
  write_extensions(offer, codes, ja4.data());
  return ja4;
}

}  // namespace headgate::tls
