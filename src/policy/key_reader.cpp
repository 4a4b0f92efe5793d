#include "key_reader.hpp"

#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/limit/quota.hpp"

namespace headgate::policy {
namespace {

using KeyKind = config::KeyPart::Kind;

/// Some services take an API key as the user's name, so that is one too.
bool is_secret(KeyKind kind) {
  return kind == KeyKind::header || kind == KeyKind::bearer || kind == KeyKind::cookie ||
         kind == KeyKind::query || kind == KeyKind::basic_user;
}

bool is_credential(const config::KeyPart& part) {
  return is_secret(part.kind) || part.kind == KeyKind::jwt;
}

bool has_route(const config::Rule& rule) {
  return config::has_route(rule.match) ||
         std::ranges::any_of(rule.any_of, config::has_route, &config::Alternative::match);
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

std::string_view text_of(const ValueReader& part, const Subject& subject, KeyVariant variant) {
  KeyVariant choices = 0;
  return part.read(subject, variant, choices).text;
}

/// Writes a key for people to read, as far as there is room.
class KeySpeller {
 public:
  /// The most that a part takes, besides four bytes for each of its own.
  static constexpr size_t part_overhead = 20;

  explicit KeySpeller(std::span<char> out) : out_(out) {}

  void add(const config::KeyPart& part, std::string_view text, bool is_v4) {
    if (size_ > 0) put(",");
    if (is_secret(part.kind)) {
      put("sha256:");
      const base::Sha256 digest = base::sha256(text);
      for (const uint8_t byte : std::span(digest).first(6)) put_hex(byte);
      return;
    }
    for (const char& c : text.substr(0, out_.size())) {
      const bool is_printable = c >= ' ' && c <= '~';
      put(is_printable ? std::string_view(&c, 1) : "\\x");
      if (!is_printable) put_hex(c);
    }
    const unsigned bits = is_v4 ? part.v4_bits : part.v6_bits;
    if (part.kind != KeyKind::ip || bits == (is_v4 ? 32 : 128)) return;
    std::array<char, 4> length{'/'};
    put({length.data(), std::to_chars(&length[1], length.data() + length.size(), bits).ptr});
  }

  [[nodiscard]] std::string_view text() const { return {out_.data(), size_}; }

 private:
  void put(std::string_view text) { size_ += text.copy(out_.data() + size_, out_.size() - size_); }
  void put_hex(uint8_t byte) {
    constexpr std::string_view digits = "0123456789abcdef";
    put(digits.substr(byte >> 4, 1));
    put(digits.substr(byte & 15, 1));
  }

  std::span<char> out_;
  size_t size_ = 0;
};

}  // namespace

KeyReader::KeyReader(RuleIndex& index, const config::Rule& rule)
    : hasher_(&index.hasher()), by_plan_(rule.limits.empty()) {
  for (const config::KeyPart& part : rule.key) {
    parts_.emplace_back(index, part, ValueReader::Folding{rule.ignore_case, has_route(rule)});
  }
  const auto credential = std::ranges::find_if(rule.key, is_credential);
  if (credential != rule.key.end()) plan_part_ = credential - rule.key.begin();
  is_verified_ = rule.key[plan_part_].kind == Kind::jwt;
  if (parts_.size() != 1) return;
  plain_field_ = parts_[0].field_as_sent();
  is_plain_address_ = parts_[0].kind() == Kind::ip && !by_plan_;
}

KeyReader KeyReader::of_address(RuleIndex& index) { return {index, config::Rule{}}; }

[[gnu::noinline]] void KeyReader::read_compound(const Subject& subject, RequestKey& key,
                                                RequestKey::Variant& choices) const {
  bool is_missing = false;
  uint64_t pending_token = 0;
  for (const ValueReader& part : parts_) {
    if (part.kind() == Kind::ip) {
      key.hash = hash_network(part.network_of(subject.client), key.hash);
      continue;
    }
    const ValueReader::Value value = part.read(subject, key.variant, choices);
    pending_token = std::max(pending_token, value.pending_token);
    is_missing |= value.text.empty() && value.pending_token == 0;
    key.hash = hasher_->text(value.text, key.hash);
  }
  if (is_missing || pending_token != 0) return mark_lacking(key, is_missing ? 0 : pending_token);
  if (by_plan_) key.plan_id = hash_plan_key(subject, key.variant);
}

std::span<const RequestKey> KeyReader::read_variants(const Subject& subject,
                                                     RequestKey::Variant choices,
                                                     std::array<RequestKey, max_keys>& keys) const {
  size_t count = 0;
  for (RequestKey::Variant variant = 0; variant <= choices; ++variant) {
    if ((variant & ~choices) != 0) continue;
    RequestKey::Variant again = 0;
    RequestKey key{.variant = variant};
    read_variant(subject, key, again);
    const auto is_same = [&](const RequestKey& other) {
      return other.status == key.status && other.hash == key.hash;
    };
    if (std::ranges::none_of(std::span(keys).first(count), is_same)) keys[count++] = key;
  }
  return std::span(keys).first(count);
}

[[gnu::noinline]] uint64_t KeyReader::hash_plan_key(const Subject& subject,
                                                    RequestKey::Variant variant) const {
  return hasher_->text(plan_key(subject, variant));
}

std::string_view KeyReader::plan_key(const Subject& subject, RequestKey::Variant variant) const {
  return text_of(parts_[plan_part_], subject, variant);
}

limit::Name KeyReader::name(const Subject& subject, RequestKey::Variant variant,
                            const limit::Name& seed) const {
  limit::Name name = seed;
  for (const ValueReader& part : parts_) {
    const auto network = wire_form(part.network_of(subject.client));
    name = chain_name(
        name, part.kind() == Kind::ip ? base::as_text(network) : text_of(part, subject, variant));
  }
  return name;
}

std::string_view KeyReader::spell(const Subject& subject, RequestKey::Variant variant,
                                  std::span<char> out) const {
  KeySpeller speller(out);
  for (const ValueReader& part : parts_) {
    speller.add(part.part(), text_of(part, subject, variant), subject.client.network().is_v4());
  }
  return speller.text();
}

bool KeyReader::has_address() const {
  return std::ranges::find(parts_, Kind::ip, &ValueReader::kind) != parts_.end();
}

TypedKey KeyReader::copy(const Subject& subject, RequestKey::Variant variant) const {
  TypedKey key;
  for (const ValueReader& part : parts_) {
    key.parts.push_back(
        {std::string(text_of(part, subject, variant)), part.network_of(subject.client)});
  }
  return key;
}

std::optional<TypedKey> KeyReader::parse(std::string_view text) const {
  TypedKey key;
  for (const ValueReader& part : parts_) {
    const size_t comma =
        &part == &parts_.back() ? text.size() : std::min(text.find(','), text.size());
    std::string_view word = base::trim(text.substr(0, comma));
    text.remove_prefix(std::min(comma + 1, text.size()));
    if (word.empty() && part.kind() != Kind::all) return std::nullopt;
    if (part.kind() != Kind::ip) {
      key.parts.push_back({part.parse(word)});
      continue;
    }
    if (word.starts_with("ip:")) word.remove_prefix(3);
    const std::optional<base::Prefix> prefix = base::parse_prefix(word);
    if (!prefix) return std::nullopt;
    const base::Address network = part.network_of(prefix->address);
    key.parts.push_back({base::to_string(network), network});
  }
  return key;
}

std::string KeyReader::describe(const TypedKey& key) const {
  size_t room = 0;
  for (const TypedKey::Part& part : key.parts) {
    room += 4 * part.text.size() + KeySpeller::part_overhead;
  }
  std::string buffer(room, '\0');
  KeySpeller speller(buffer);
  for (size_t index = 0; index < parts_.size(); ++index) {
    speller.add(parts_[index].part(), key.parts[index].text, key.parts[index].network.is_v4());
  }
  return std::string(speller.text());
}

uint64_t KeyReader::hash(const TypedKey& key) const {
  uint64_t hash = 0;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const TypedKey::Part& value = key.parts[index];
    hash = parts_[index].kind() == Kind::ip ? hash_network(value.network, hash)
                                            : hasher_->text(value.text, hash);
  }
  return hash;
}

limit::Name KeyReader::name(const TypedKey& key, const limit::Name& seed) const {
  limit::Name name = seed;
  for (size_t index = 0; index < parts_.size(); ++index) {
    const TypedKey::Part& value = key.parts[index];
    const auto network = wire_form(value.network);
    name = chain_name(name, parts_[index].kind() == Kind::ip ? base::as_text(network) : value.text);
  }
  return name;
}

std::string KeyReader::plan_key(const TypedKey& key) const { return key.parts[plan_part_].text; }

}  // namespace headgate::policy
