#include "key_reader.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "headgate/base/ascii.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/http/credentials.hpp"
#include "headgate/http/target.hpp"
#include "headgate/limit/quota.hpp"

namespace headgate::policy {
namespace {

using KeyKind = config::KeyPart::Kind;

constexpr std::string_view everyone = "all";

bool is_credential(KeyKind kind) {
  return kind == KeyKind::header || kind == KeyKind::bearer || kind == KeyKind::cookie ||
         kind == KeyKind::query;
}

// Names are stored in Redis, so how they are made must not change. Each part's value is hashed
// with the name so far. One of 32 bytes or more goes in by its digest, and a shorter one as it is.
limit::Name chain_name(const limit::Name& name, std::string_view value) {
  std::array<uint8_t, sizeof(limit::Name) + sizeof(base::Sha256)> bytes{};
  uint8_t* end = std::copy(name.begin(), name.end(), bytes.data());
  if (value.size() < sizeof(base::Sha256)) {
    end = std::copy(value.begin(), value.end(), end);
  } else {
    const base::Sha256 digest = base::sha256(value);
    end = std::copy(digest.begin(), digest.end(), end);
  }
  return limit::name_of(base::as_text({bytes.data(), end}));
}

std::array<uint8_t, 16> wire_form(base::Address address) {
  std::array<uint8_t, 16> wire{};
  base::store_be64(wire.data(), address.high);
  base::store_be64(wire.data() + 8, address.low);
  return wire;
}

std::string_view spell_address(base::Address address, std::span<char> buffer) {
  const auto wire = wire_form(address);
  return address.is_v4() ? inet_ntop(AF_INET, &wire[12], buffer.data(), buffer.size())
                         : inet_ntop(AF_INET6, wire.data(), buffer.data(), buffer.size());
}

}  // namespace

KeyReader::KeyReader(std::span<const config::KeyPart> parts, std::string_view identity,
                     const base::Hasher& hasher)
    : seed_(hasher.text(identity)), hasher_(hasher), name_seed_(limit::name_of(identity)) {
  for (const config::KeyPart& part : parts) {
    const http::FieldName field(part.kind == Kind::header ? part.name : "-");
    parts_.push_back({part.kind, part.v4_bits, part.v6_bits, field, part.name});
  }
  const auto credential = std::find_if(parts.begin(), parts.end(),
                                       [](const auto& part) { return is_credential(part.kind); });
  if (credential != parts.end()) plan_part_ = credential - parts.begin();
}

std::string_view KeyReader::text_of(const Part& part, const Subject& subject,
                                    std::span<char> buffer) {
  switch (part.kind) {
    case Kind::ip: return spell_address(subject.client.network(part.v4_bits, part.v6_bits), buffer);
    case Kind::header: return http::find_field(*subject.head, part.field);
    case Kind::bearer: return http::bearer_token(*subject.head);
    case Kind::cookie: return http::cookie(*subject.head, part.name, buffer);
    case Kind::query: return http::query_parameter(*subject.head, part.name, buffer);
    case Kind::host: return subject.host;
    case Kind::path: return subject.path;
    case Kind::method: return subject.head->method;
    case Kind::ja4: return subject.ja4;
    case Kind::all: break;
  }
  return everyone;
}

limit::Name KeyReader::name(const Subject& subject, std::span<char> buffer) const {
  limit::Name name = name_seed_;
  for (const Part& part : parts_) {
    const auto network = wire_form(subject.client.network(part.v4_bits, part.v6_bits));
    name = chain_name(
        name, part.kind == Kind::ip ? base::as_text(network) : text_of(part, subject, buffer));
  }
  return name;
}

std::string_view KeyReader::plan_key(const Subject& subject, std::span<char> buffer) const {
  return text_of(parts_[plan_part_], subject, buffer);
}

bool KeyReader::has_address() const {
  return std::any_of(parts_.begin(), parts_.end(),
                     [](const Part& part) { return part.kind == Kind::ip; });
}

TypedKey KeyReader::copy(const Subject& subject, std::span<char> buffer) const {
  TypedKey key;
  for (const Part& part : parts_) {
    key.parts.push_back({std::string(text_of(part, subject, buffer)),
                         subject.client.network(part.v4_bits, part.v6_bits)});
  }
  return key;
}

std::optional<TypedKey> KeyReader::parse(std::string_view text) const {
  TypedKey key;
  for (const Part& part : parts_) {
    const size_t comma =
        &part == &parts_.back() ? text.size() : std::min(text.find(','), text.size());
    std::string_view word = base::trim(text.substr(0, comma));
    text.remove_prefix(std::min(comma + 1, text.size()));
    if (word.empty() && part.kind != Kind::all) return std::nullopt;

    TypedKey::Part value{std::string(word)};
    std::string buffer(word.size(), '\0');
    if (part.kind == Kind::ip) {
      if (word.starts_with("ip:")) word.remove_prefix(3);
      const std::optional<base::Prefix> prefix = base::parse_prefix(word);
      if (!prefix) return std::nullopt;
      value.network = prefix->address.network(part.v4_bits, part.v6_bits);
      value.text = base::to_string(value.network);
    }
    if (part.kind == Kind::host) value.text = base::to_lower(http::host_of_authority(word));
    if (part.kind == Kind::path) value.text = http::resolve_path(word, buffer);
    if (part.kind == Kind::all) value.text = everyone;
    key.parts.push_back(value);
  }
  return key;
}

std::string KeyReader::describe(const TypedKey& key) const {
  std::string text;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const Part& part = parts_[index];
    const TypedKey::Part& value = key.parts[index];
    if (index > 0) text += ',';
    if (is_credential(part.kind)) {
      text += "sha256:" + base::to_hex(base::sha256(value.text)).substr(0, 12);
      continue;
    }
    text += base::printable(value.text);
    const bool is_v4 = value.network.is_v4();
    const unsigned bits = is_v4 ? part.v4_bits : part.v6_bits;
    if (part.kind == Kind::ip && bits != (is_v4 ? 32 : 128)) text += '/' + std::to_string(bits);
  }
  return text;
}

uint64_t KeyReader::hash(const TypedKey& key) const {
  uint64_t hash = seed_;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const TypedKey::Part& value = key.parts[index];
    hash = parts_[index].kind == Kind::ip ? mix_network(value.network, hash)
                                          : hasher_.text(value.text, hash);
  }
  return hash;
}

limit::Name KeyReader::name(const TypedKey& key) const {
  limit::Name name = name_seed_;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const TypedKey::Part& value = key.parts[index];
    const auto network = wire_form(value.network);
    name = chain_name(name, parts_[index].kind == Kind::ip ? base::as_text(network) : value.text);
  }
  return name;
}

std::string KeyReader::plan_key(const TypedKey& key) const { return key.parts[plan_part_].text; }

}  // namespace headgate::policy
