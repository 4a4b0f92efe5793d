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

/// Backends differ in which value they use of a name that is sent twice. A variant is one such way
/// to read a request. Zero takes the first value of each name.
using KeyVariant = uint8_t;

/// The 16 bytes of an address, in network order.
std::array<uint8_t, 16> wire_form(base::Address address);

/// Reads one part of a key from a request.
class ValueReader {
 public:
  using Kind = config::KeyPart::Kind;

  struct Value {
    std::string_view text;  ///< Empty if it is missing. It lasts until another value is read.
    bool pending = false;   ///< It is a claim of a token that has yet to be verified.
  };

  /// What a rule changes about its values.
  struct Folding {
    bool ignores_case;
    bool by_route;  ///< Spellings of a path that are one route give one value.
  };

  static constexpr size_t max_variants = 16;

  ValueReader(RuleIndex& index, const config::KeyPart& part, Folding folding = {});

  [[nodiscard]] Value read(const Subject& subject) const {
    KeyVariant choices = 0;
    return read(subject, 0, choices);
  }

  /// Adds to `choices` the bits of a variant that could change the value.
  Value read(const Subject& subject, KeyVariant variant, KeyVariant& choices) const {
    if (!is_header_as_sent_) return read_any(subject, variant, choices);
    http::FieldValues values(*subject.head, name_.field());
    const std::optional<std::string_view> first = values.next();
    if (!first) return {};
    if (values.next()) [[unlikely]]
      return {choose(*subject.head, variant, choices)};
    return {*first};
  }

  /// A value that an operator typed, as read() would give it. Not for an address.
  [[nodiscard]] std::string parse(std::string_view text) const;

  [[nodiscard]] Kind kind() const { return part_.kind; }
  [[nodiscard]] const config::KeyPart& part() const { return part_; }
  [[nodiscard]] base::Address network_of(base::Address client) const {
    return client.network(part_.v4_bits, part_.v6_bits);
  }

 private:
  enum VariantBit : KeyVariant {
    last_field = 1,
    last_cookie = 2,
    last_query = 4,
    any_spelling = 8
  };

  Value read_any(const Subject& subject, KeyVariant variant, KeyVariant& choices) const;
  Value read_unfolded(const Subject& subject, KeyVariant variant, KeyVariant& choices) const;
  std::string_view choose(const http::RequestHead& head, KeyVariant variant,
                          KeyVariant& choices) const;

  config::KeyPart part_;
  bool is_header_as_sent_;
  Folding folding_;
  http::ValueName name_;
};

}  // namespace headgate::policy
