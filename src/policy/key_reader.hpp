#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/hash.hpp"
#include "headgate/limit/store.hpp"
#include "value_reader.hpp"

namespace headgate::policy {

/// A key away from its request, as an operator types or reads it.
struct TypedKey {
  struct Part {
    std::string text;
    base::Address network;  ///< In place of the text, for an `ip` part.
  };
  std::vector<Part> parts;
};

/// A request's key for one rule.
struct RequestKey {
  using Variant = KeyVariant;
  enum class Status : uint8_t {
    present,
    missing,
    pending,  ///< It is in a token that has yet to be verified. `hash` is the token's.
  };

  uint64_t hash = 0;     ///< Of the values alone, so it is the same for rules with the same key.
  uint64_t plan_id = 0;  ///< Hasher::text() of plan_key(), if the rule's limit is by plan.
  Variant variant = 0;
  Status status = Status::present;
  bool verified = false;  ///< plan_key() is a claim of a verified token.
};

/// Reads a rule's key from a request.
class KeyReader {
 public:
  static constexpr size_t max_keys = ValueReader::max_variants;

  KeyReader(RuleIndex& index, const config::Rule& rule);
  KeyReader(KeyReader&&) = default;
  /// For the client's address, where that stands in for a missing key.
  static KeyReader of_address(RuleIndex& index);

  /// Visits the request's RequestKey. If a part is sent twice, it visits each key that a backend
  /// may take, and so at most one that is missing.
  template <class Visit>
  void read(const Subject& subject, Visit visit) const {
    RequestKey::Variant choices = 0;
    RequestKey key;
    read_variant(subject, key, choices);
    if (choices == 0) [[likely]] {
      visit(key);
    } else {
      visit_variants(subject, choices, visit);
    }
  }

  /// A shortcut for read(): the hash and plan id of the request's one key, if that is its address
  /// or a header that it sends once. Otherwise zero.
  [[nodiscard]] uint64_t read_plain(const Subject& subject) const {
    if (plain_field_ == nullptr) return is_plain_address_ ? hash(subject.client) : 0;
    const std::string_view text = http::sole_field(*subject.head, *plain_field_);
    return text.empty() ? 0 : hasher_->text(text);
  }

  /// RequestKey::hash, for a key whose only part is the address.
  [[nodiscard]] uint64_t hash(base::Address client) const {
    return hash_network(parts_[0].network_of(client), 0);
  }

  /// The key's name in the fleet's store. `seed` is limit::name_of() the limit's identity.
  [[nodiscard]] limit::Name name(const Subject& subject, RequestKey::Variant variant,
                                 const limit::Name& seed) const;
  /// What plans are assigned to: the first part that is a credential, or else the first.
  [[nodiscard]] std::string_view plan_key(const Subject& subject,
                                          RequestKey::Variant variant) const;
  /// As describe(), cut to fit `out`.
  std::string_view spell(const Subject& subject, RequestKey::Variant variant,
                         std::span<char> out) const;

  [[nodiscard]] bool has_address() const;

  // These allocate.
  [[nodiscard]] TypedKey copy(const Subject& subject, RequestKey::Variant variant) const;
  [[nodiscard]] std::optional<TypedKey> parse(std::string_view text) const;
  /// Printable, with the parts joined by commas, and a secret as the start of its SHA-256.
  [[nodiscard]] std::string describe(const TypedKey& key) const;
  [[nodiscard]] uint64_t hash(const TypedKey& key) const;
  [[nodiscard]] limit::Name name(const TypedKey& key, const limit::Name& seed) const;
  [[nodiscard]] std::string plan_key(const TypedKey& key) const;

 private:
  using Kind = config::KeyPart::Kind;

  static void mark_lacking(RequestKey& key, uint64_t pending_token) {
    key.hash = pending_token;
    key.status = pending_token != 0 ? RequestKey::Status::pending : RequestKey::Status::missing;
  }

  /// Completes a key that has only its variant. A copy of the whole would wait for the hash.
  void read_variant(const Subject& subject, RequestKey& key, RequestKey::Variant& choices) const {
    key.verified = is_verified_;
    if (parts_.size() != 1) return read_compound(subject, key, choices);
    const ValueReader& part = parts_[0];
    if (part.kind() == Kind::ip) {
      key.hash = hash(subject.client);
      if (by_plan_) key.plan_id = hash_plan_key(subject, key.variant);
      return;
    }
    const ValueReader::Value value = part.read(subject, key.variant, choices);
    if (value.text.empty()) [[unlikely]]
      return mark_lacking(key, value.pending_token);
    key.hash = key.plan_id = hasher_->text(value.text);
  }

  template <class Visit>
  [[gnu::noinline]] void visit_variants(const Subject& subject, RequestKey::Variant choices,
                                        Visit visit) const {
    std::array<RequestKey, max_keys> keys;
    for (const RequestKey& key : read_variants(subject, choices, keys)) visit(key);
  }

  [[nodiscard]] uint64_t hash_network(base::Address network, uint64_t state) const {
    return hasher_->words(network.high, network.low, state);
  }
  void read_compound(const Subject& subject, RequestKey& key, RequestKey::Variant& choices) const;
  std::span<const RequestKey> read_variants(const Subject& subject, RequestKey::Variant choices,
                                            std::array<RequestKey, max_keys>& keys) const;
  [[nodiscard]] uint64_t hash_plan_key(const Subject& subject, RequestKey::Variant variant) const;

  const base::Hasher* hasher_;
  std::vector<ValueReader> parts_;
  const http::FieldName* plain_field_ = nullptr;  // In `parts_`.
  bool is_plain_address_ = false;
  uint8_t plan_part_ = 0;
  bool by_plan_;
  bool is_verified_ = false;
};

}  // namespace headgate::policy
