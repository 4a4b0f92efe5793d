#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/http/fields.hpp"
#include "headgate/http/response.hpp"
#include "text.hpp"

namespace headgate::http {

/// The status code in three bytes, or zero.
constexpr uint16_t parse_status(const char* digits) {
  const unsigned hundreds = digits[0] - '0';
  const unsigned tens = digits[1] - '0';
  const unsigned ones = digits[2] - '0';
  return hundreds - 1 < 9 && tens < 10 && ones < 10 ? hundreds * 100 + tens * 10 + ones : 0;
}

/// Works out a response's body from its fields (RFC 9112 §6.3).
class ResponseFields {
 public:
  /// Takes a field line with its line end.
  void read(std::string_view line) {
    if (starts_as(line, "content-length:")) {
      const uint64_t length = parse_length(field_value(line, 14)).value_or(bad_length);
      length_ = length_ == no_length || length_ == length ? length : bad_length;
    } else if (starts_as(line, "transfer-encoding:")) {
      const std::string_view codings = field_value(line, 17);
      const std::string_view last = base::trim(codings.substr(codings.rfind(',') + 1));
      coded_ =
          last.size() == 7 && starts_as(last, "chunked") ? Body::chunked() : Body::until_close();
    }
  }

  /// Sets the body of a head that has its status.
  Scan finish(bool answers_head, ResponseHead& head) const {
    if (answers_head || head.status < 200 || head.status == 204 || head.status == 304) {
      head.body = {};
    } else if (!coded_.done()) {
      head.body = coded_;
    } else if (length_ == bad_length) {
      return Scan::malformed;
    } else {
      head.body = length_ == no_length ? Body::until_close() : Body::of_length(length_);
    }
    return Scan::complete;
  }

 private:
  static constexpr uint64_t no_length = UINT64_MAX;
  static constexpr uint64_t bad_length = UINT64_MAX - 1;

  uint64_t length_ = no_length;
  Body coded_;  // What Transfer-Encoding asks for, if there is one.
};

}  // namespace headgate::http
