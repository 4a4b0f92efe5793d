#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

#include "request_set.hpp"

namespace headgate::import {

/// A constant, or the name of a variable without its "$".
struct Piece {
  bool is_variable = false;
  std::string text;
  bool is_part = false;  ///< Only what a regex has captured of the variable.
  friend auto operator<=>(const Piece&, const Piece&) = default;
};

/// Not one of nginx's: the token that a regex captures after "Bearer" in Authorization.
constexpr std::string_view bearer_token = "bearer token";

/// An nginx string such as "$host:$uri". No constant is empty or follows another.
using Text = std::vector<Piece>;

Text parse_text(std::string_view text);
void append(Text& text, const Text& more);

/// What a variable is, for some requests.
struct Case {
  RequestSet when;
  Text value;
};

/// Each request falls under one of them.
using Cases = std::vector<Case>;

}  // namespace headgate::import
