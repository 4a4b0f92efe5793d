#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "headgate/http/fields.hpp"
#include "headgate/http/request.hpp"
#include "headgate/http/target.hpp"
#include "text.hpp"

namespace headgate::http {

[[gnu::noinline]] inline void set_host(RequestHead& head, std::string_view authority) {
  head.host = host_of_authority(authority);
  head.host_is_lower = std::none_of(head.host.begin(), head.host.end(), is_capital);
}

/// Sets the members of a RequestHead that come from its version and fields.
class RequestFields {
 public:
  /// A line that starts with another printable byte needs no read().
  static constexpr ByteSet initials = byte_set("cehtuCEHTU: ");

  RequestFields(RequestHead& head, bool is_http11) : head_(head), is_http11_(is_http11) {
    head.host = {};
    head.host_is_lower = true;
    head.body = {};
    head.wants_upgrade = false;
    head.expects_continue = false;
    head.keeps_alive = is_http11;
  }

  /// Takes a field line with its line end. False if backends could disagree about the request.
  bool read(std::string_view line) {
    switch (line.front()) {
      case 'H':
      case 'h': return !bears_name(line, "host") || read_host(line);
      case 'C':
      case 'c':
        if (bears_name(line, "content-length")) return read_length(line);
        if (starts_as(line, "connection:") && !starts_as(line, "connection: keep-alive\r\n")) {
          head_.keeps_alive &= !asks_to_close(line);
        }
        return true;
      case 'T':
      case 't': return !bears_name(line, "transfer-encoding") || read_coding(line);
      case 'U':
      case 'u': head_.wants_upgrade |= bears_name(line, "upgrade"); return true;
      case 'E':
      case 'e':
        if (is_http11_ && starts_as(line, "expect:")) {
          head_.expects_continue |= has_value(line, 6, "100-continue");
        }
        return true;
      // A folded line (RFC 9112 §5.2) would change the field before it for some backends only.
      default: return !is_blank(line.front()) && !is_line_end(line.front()) && line.front() != ':';
    }
  }

  /// Notes a Host field. False if it is the second (RFC 9112 §3.2).
  bool count_host() { return !std::exchange(has_host_, true); }

 private:
  bool count_framing() { return !std::exchange(has_framing_, true); }

  bool read_host(std::string_view line) {
    set_host(head_, field_value(line, 4));
    return line[4] == ':' && count_host();
  }

  // White space before the colon leaves the value empty here, so it is refused (RFC 9112 §5.1).
  bool read_length(std::string_view line) {
    uint64_t length = parse_plain_length(line);
    if (length == bad_length) length = parse_length(line);
    head_.body = Body::of_length(length);
    return length != bad_length && count_framing();
  }

  bool read_coding(std::string_view line) {
    head_.body = Body::chunked();
    return is_http11_ && has_value(line, 17, "chunked") && count_framing();
  }

  // Rare cases stay out of line, so that the vector scans keep their registers.
  [[gnu::noinline]] static bool has_value(std::string_view line, size_t name_size,
                                          std::string_view wanted) {
    return base::equal_ignoring_case(field_value(line, name_size), wanted);
  }

  // nginx looks for the word anywhere in the value.
  [[gnu::noinline]] static bool asks_to_close(std::string_view line) {
    for (auto rest = field_value(line, 10); rest.size() >= 5; rest.remove_prefix(1)) {
      if (starts_as(rest, "close")) return true;
    }
    return false;
  }

  RequestHead& head_;
  bool is_http11_;
  bool has_host_ = false;
  bool has_framing_ = false;
};

}  // namespace headgate::http
