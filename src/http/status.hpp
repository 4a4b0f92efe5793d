#pragma once

#include <cstdint>
#include <string_view>

namespace headgate::http {

/// The status code in the first three bytes, or zero.
constexpr uint16_t parse_status(std::string_view digits) {
  const unsigned hundreds = digits[0] - '0';
  const unsigned tens = digits[1] - '0';
  const unsigned ones = digits[2] - '0';
  return hundreds - 1 < 9 && tens < 10 && ones < 10 ? hundreds * 100 + tens * 10 + ones : 0;
}

/// RFC 9112 §6.3.
constexpr bool may_have_body(uint16_t status, bool answers_head) {
  return !answers_head && status >= 200 && status != 204 && status != 304;
}

}  // namespace headgate::http
