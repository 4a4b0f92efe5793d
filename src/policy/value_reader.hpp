#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "headgate/config/match.hpp"
#include "headgate/http/sent_values.hpp"
#include "rule_index.hpp"
#include "subject.hpp"

namespace headgate::policy {

/// In place of a pending token's id: one for which no answer is worth waiting.
constexpr uint64_t unchecked_token = 1;

/// The 16 bytes of an address, in network order.
std::array<uint8_t, 16> wire_form(base::Address address);

/// Reads one part of a key from a request.
class ValueReader {
 public:
  using Kind = config::KeyPart::Kind;

  struct Value {
    std::string_view text;       ///< Empty if it is missing. It lasts until another value is read.
    uint64_t pending_token = 0;  ///< The hash of the token that holds it, while that is verified.
  };

  /// What a rule changes about its values.
  struct Folding {
    bool ignores_case;
    bool by_route;  ///< Spellings of a path that are one route give one value.
  };

  enum VariantBit : KeyVariant {
    last_field = 1,
    last_cookie = 2,
    last_query = 4,
    any_spelling = 8
  };

  static constexpr size_t max_variants = 16;

  ValueReader(RuleIndex& index, const config::KeyPart& part, Folding folding = {});

  /// Adds to `choices` the bits of a variant that could change the value.
  Value read(const Subject& subject, KeyVariant variant, KeyVariant& choices) const {
    if (!is_header_as_sent_) return read_any(subject, variant, choices);
    return {field(*subject.head, variant, choices)};
  }

  /// The header whose value read() gives unchanged, or null.
  [[nodiscard]] const http::FieldName* field_as_sent() const {
    return is_header_as_sent_ ? &name_.field() : nullptr;
  }

  /// For a claim. `scratch` must hold the head.
  [[nodiscard]] TokenId token_id(const http::RequestHead& head, KeyVariant variant,
                                 SubjectScratch& scratch) const;

  /// A value that an operator typed, as read() would give it. Not for an address.
  [[nodiscard]] std::string parse(std::string_view text) const;

  [[nodiscard]] Kind kind() const { return part_.kind; }
  [[nodiscard]] const config::KeyPart& part() const { return part_; }
  [[nodiscard]] base::Address network_of(base::Address client) const {
    return client.network(part_.v4_bits, part_.v6_bits);
  }

 private:
  std::string_view field(const http::RequestHead& head, KeyVariant variant,
                         KeyVariant& choices) const {
    const std::string_view sole = http::sole_field(head, name_.field());
    return sole.empty() ? choose(head, variant, choices) : sole;
  }
  std::string_view token(const http::RequestHead& head, KeyVariant variant, KeyVariant& choices,
                         SubjectScratch& scratch) const;
  Value read_claim(const Subject& subject, KeyVariant variant, KeyVariant& choices) const;
  Value read_any(const Subject& subject, KeyVariant variant, KeyVariant& choices) const;
  Value read_unfolded(const Subject& subject, KeyVariant variant, KeyVariant& choices) const;
  std::string_view choose(const http::RequestHead& head, KeyVariant variant,
                          KeyVariant& choices) const;

  config::KeyPart part_;
  bool is_header_as_sent_;
  bool needs_scheme_ = false;  // Of a token: it counts only after "Bearer".
  uint8_t claim_ = 0;
  Folding folding_;
  http::ValueName name_;
};

}  // namespace headgate::policy
