#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clause.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/limit/store.hpp"

namespace headgate::policy {

/// A key away from its request, as an operator types or reads it.
struct TypedKey {
  struct Part {
    std::string text;
    base::Address network;  ///< In place of the text, for an `ip` part.
  };
  std::vector<Part> parts;
};

/// Reads a rule's key from a request. Every `buffer` must hold the request's head.
class KeyReader {
 public:
  /// Keys of readers with the same `identity` share their counts, across reloads and hosts.
  KeyReader(std::span<const config::KeyPart> parts, std::string_view identity,
            const base::Hasher& hasher);

  /// The key's place in the host's table. False if a part is missing.
  bool hash(const Subject& subject, std::span<char> buffer, uint64_t& hash) const {
    hash = seed_;
    for (const Part& part : parts_) {
      if (part.kind == Kind::ip) {
        hash = mix_network(subject.client.network(part.v4_bits, part.v6_bits), hash);
        continue;
      }
      const std::string_view text = part.kind == Kind::header
                                        ? http::find_field(*subject.head, part.field)
                                        : text_of(part, subject, buffer);
      if (text.empty()) return false;
      hash = hasher_.text(text, hash);
    }
    return true;
  }

  /// The same, for a key whose only part is the address.
  [[nodiscard]] uint64_t hash(base::Address client) const {
    return mix_network(client.network(parts_[0].v4_bits, parts_[0].v6_bits), seed_);
  }

  /// The key's name in the fleet's store.
  [[nodiscard]] limit::Name name(const Subject& subject, std::span<char> buffer) const;
  /// What plans are assigned to: the first part that is a credential, or else the first.
  [[nodiscard]] std::string_view plan_key(const Subject& subject, std::span<char> buffer) const;

  [[nodiscard]] bool has_address() const;
  /// Null unless the key is one header.
  [[nodiscard]] const http::FieldName* sole_header() const {
    return is_only(Kind::header) ? &parts_[0].field : nullptr;
  }
  [[nodiscard]] bool is_client_address() const {
    return is_only(Kind::ip) && parts_[0].v4_bits == 32 && parts_[0].v6_bits == 64;
  }
  /// The state from which the parts are hashed.
  [[nodiscard]] uint64_t seed() const { return seed_; }

  // These allocate.
  [[nodiscard]] TypedKey copy(const Subject& subject, std::span<char> buffer) const;
  [[nodiscard]] std::optional<TypedKey> parse(std::string_view text) const;
  [[nodiscard]] std::string describe(const TypedKey& key) const;
  [[nodiscard]] uint64_t hash(const TypedKey& key) const;
  [[nodiscard]] limit::Name name(const TypedKey& key) const;
  [[nodiscard]] std::string plan_key(const TypedKey& key) const;

 private:
  using Kind = config::KeyPart::Kind;

  struct Part {
    Kind kind;
    uint8_t v4_bits;
    uint8_t v6_bits;
    http::FieldName field;
    std::string name;
  };

  [[nodiscard]] bool is_only(Kind kind) const {
    return parts_.size() == 1 && parts_[0].kind == kind;
  }
  [[nodiscard]] uint64_t mix_network(base::Address network, uint64_t hash) const {
    return hasher_.words(network.high, network.low, hash);
  }
  static std::string_view text_of(const Part& part, const Subject& subject, std::span<char> buffer);

  uint64_t seed_;
  base::Hasher hasher_;
  std::vector<Part> parts_;
  size_t plan_part_ = 0;
  limit::Name name_seed_;
};

}  // namespace headgate::policy
