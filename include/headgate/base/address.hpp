#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/bytes.hpp"

namespace headgate::base {

/// An IPv6 address as a 128-bit number. IPv4 is held as ::ffff:a.b.c.d.
struct Address {
  uint64_t high = 0;
  uint64_t low = 0;

  static constexpr Address v4(uint32_t value) { return {0, 0xffff'0000'0000ULL | value}; }
  static Address v6(const uint8_t* wire) { return {load_be64(wire), load_be64(wire + 8)}; }

  [[nodiscard]] constexpr bool is_v4() const { return high == 0 && low >> 32 == 0xffff; }

  /// In 64:ff9b::/96, where a translator puts an IPv4 client (RFC 6052 §2.1).
  [[nodiscard]] constexpr bool is_nat64() const {
    return high == 0x0064'ff9b'0000'0000 && low >> 32 == 0;
  }
  /// The IPv4 client behind a NAT64 address; any other address as it is.
  [[nodiscard]] constexpr Address without_nat64() const {
    return is_nat64() ? v4(static_cast<uint32_t>(low)) : *this;
  }

  /// The first `bits` of the 128, the rest zero.
  [[nodiscard]] constexpr Address masked(unsigned bits) const {
    if (bits == 0) return {};
    if (bits <= 64) return {high & ~0ULL << (64 - bits), 0};
    return {high, low & ~0ULL << (128 - bits)};
  }

  /// The network that stands for one client, by a prefix length for each family. That of a
  /// NAT64 address is IPv4.
  [[nodiscard]] constexpr Address network(unsigned v4_bits = 32, unsigned v6_bits = 64) const {
    if (!is_v4() && !is_nat64()) return masked(v6_bits);
    return v4(static_cast<uint32_t>(low & ~0ULL << (32 - v4_bits)));
  }

  friend constexpr auto operator<=>(const Address&, const Address&) = default;
};

struct Prefix {
  Address address;     ///< With the host bits zero.
  uint8_t bits = 128;  ///< Of 128: an IPv4 /24 has 120.

  [[nodiscard]] constexpr bool contains(Address other) const {
    return other.masked(bits) == address && other.is_v4() == address.is_v4();
  }

  friend constexpr auto operator<=>(const Prefix&, const Prefix&) = default;
};

/// Reads "192.0.2.7" as inet_pton() does, but in place. It runs on every request from a proxy.
inline std::optional<uint32_t> parse_ipv4(std::string_view text) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto digit = [&] { return at == end ? 10U : static_cast<uint8_t>(*at) - unsigned{'0'}; };
  uint32_t address = 0;
#pragma GCC unroll 4
  for (unsigned part = 0; part < 4; ++part) {
    if (part > 0 && (at == end || *at++ != '.')) return std::nullopt;
    unsigned value = digit();
    if (value > 9) return std::nullopt;
    ++at;
    if (value != 0 && digit() <= 9) {
      value = value * 10 + digit();
      ++at;
      if (digit() <= 9) {
        value = value * 10 + digit();
        ++at;
        if (value > 255) return std::nullopt;
      }
    }
    address = address << 8 | value;
  }
  return at == end ? std::optional(address) : std::nullopt;
}

/// Neither allocates. A prefix may be a bare address; its host bits are cleared.
std::optional<Address> parse_address(std::string_view text);
std::optional<Prefix> parse_prefix(std::string_view text);

std::string to_string(Address address);
std::string to_string(const Prefix& prefix);

/// Membership in any of many prefixes, in logarithmic time. No IPv6 prefix holds an IPv4 address.
/// A NAT64 address is a member if it is one itself, or its IPv4 client is.
class PrefixSet {
 public:
  PrefixSet() = default;
  explicit PrefixSet(std::span<const Prefix> prefixes);

  [[nodiscard]] bool empty() const { return empty_; }
  [[nodiscard]] bool contains(Address address) const {
    return !empty_ && (address.is_v4() ? has_v4(address.low) : has_v6(address));
  }

 private:
  struct V4Range {
    uint32_t first;
    uint32_t span;  // The last address, less the first.
  };

  [[nodiscard]] bool has_v4(uint32_t address) const {
    const V4Range* range = v4_.data();
    const V4Range* end = range + v4_.size();
    if (range == end) return false;
    while (end != range + 1) {
      const V4Range* middle = range + (end - range) / 2;
      (middle->first <= address ? range : end) = middle;
    }
    return address - range->first <= range->span;
  }
  [[nodiscard]] bool has_v6(Address address) const;

  bool empty_ = true;
  std::vector<V4Range> v4_;  // Both are sorted and disjoint.
  std::vector<Prefix> v6_;
};

}  // namespace headgate::base
