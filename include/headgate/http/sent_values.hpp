#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "headgate/http/fields.hpp"
#include "headgate/http/request.hpp"

// The values that a request sends under one name: in a header, a cookie or the query.
namespace headgate::http {

struct SentValue {
  std::string_view text;  ///< As sent. See ValueName::decode().
  /// False if only some backends would take its name for the wanted one: a cookie or parameter in
  /// another letter case, or a header with a dash for an underscore.
  bool is_exact = true;
  bool is_bare = false;  ///< A parameter without "=".
};

/// The parameters of one name, in order. Names are read as in a form.
class QueryValues {
 public:
  QueryValues(const RequestHead& head, std::string_view name);
  std::optional<SentValue> next();

 private:
  std::string_view name_;
  std::string_view unread_;
};

/// The cookies of one name, in order, from every Cookie line.
class CookieValues {
 public:
  CookieValues(const RequestHead& head, std::string_view name);
  std::optional<SentValue> next();

 private:
  FieldValues lines_;
  std::string_view name_;
  std::string_view line_;  // What is unread of the line,
  std::string_view pair_;  // and of the text up to its next semicolon.
};

/// Where a value is sent, and under what name.
class ValueName {
 public:
  enum class Place : uint8_t { field, cookie, query };

  ValueName(Place place, std::string_view name)
      : field_(place == Place::field ? name : "-"), name_(name), place_(place) {}

  [[nodiscard]] Place place() const { return place_; }
  [[nodiscard]] const FieldName& field() const { return field_; }  ///< For Place::field.

  /// Visits each SentValue, in order.
  template <class Visit>
  void each(const RequestHead& head, Visit visit) const {
    if (place_ == Place::field) [[likely]] {
      FieldValues values(head, field_);
      while (const auto value = values.next()) visit(SentValue{*value, values.is_exact()});
    } else if (place_ == Place::cookie) {
      CookieValues values(head, name_);
      while (const auto value = values.next()) visit(*value);
    } else {
      QueryValues values(head, name_);
      while (const auto value = values.next()) visit(*value);
    }
  }

  /// Spellings that backends read alike give the same text: a cookie loses its quotes and is
  /// percent-decoded, and a parameter is read as in a form. The result is a view of `sent` where
  /// nothing had to change, and else of the start of `buffer`, which must hold `sent`.
  [[nodiscard]] std::string_view decode(std::string_view sent, std::span<char> buffer) const {
    return place_ == Place::field ? sent : decode_pair(sent, buffer);
  }

  friend bool operator==(const ValueName&, const ValueName&) = default;

 private:
  [[nodiscard]] std::string_view decode_pair(std::string_view sent, std::span<char> buffer) const;

  FieldName field_;
  std::string name_;
  Place place_;
};

}  // namespace headgate::http
