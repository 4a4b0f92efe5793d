#include "headgate/http/response.hpp"

#include "headgate/http/fields.hpp"
#include "outline.hpp"
#include "portable_scan.hpp"
#include "status.hpp"
#include "text.hpp"

namespace headgate::http {
namespace {

/// Works out a response's body from its fields (RFC 9112 §6.3).
class ResponseFields {
 public:
  /// Takes a field line with its line end.
  void read(std::string_view line) {
    if (starts_as(line, "content-length:")) {
      const uint64_t length = parse_length(line);
      length_ = length_ == no_length || length_ == length ? length : bad_length;
    } else if (starts_as(line, "transfer-encoding:")) {
      coded_ = coded_body(line);
    }
  }

  /// Sets the body of a head that has its status.
  Scan finish(bool answers_head, ResponseHead& head) const {
    if (!may_have_body(head.status, answers_head)) {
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
  static constexpr uint64_t no_length = bad_length - 1;

  static Body coded_body(std::string_view line) {
    const std::string_view codings = field_value(line, 17);
    const std::string_view last = base::trim(codings.substr(codings.rfind(',') + 1));
    return last.size() == 7 && starts_as(last, "chunked") ? Body::chunked() : Body::until_close();
  }

  uint64_t length_ = no_length;
  Body coded_;  // What Transfer-Encoding asks for, if there is one.
};

/// The code in a status line that ends in LF, or zero. The reason phrase may be missing.
uint16_t status_of_line(std::string_view line) {
  if (!take_until(line, ' ').starts_with("HTTP/1.")) return 0;
  line = base::trim(line);
  return line.size() > 3 && !is_visible(line[3]) ? parse_status(line) : 0;
}

}  // namespace

Scan scan_any_response(std::string_view bytes, bool answers_head, ResponseHead& head) {
  Place place = Place::before_status_line;
  head.size = advance(place, bytes);
  if (!is_final(place)) return Scan::incomplete;
  if (place == Place::broken) return Scan::malformed;

  std::string_view lines = skip_line_ends(bytes.substr(0, head.size));
  head.status = status_of_line(take_line(lines));
  if (head.status == 0) return Scan::malformed;

  ResponseFields fields;
  std::string_view line = take_line(lines);
  for (; !lines.empty(); line = take_line(lines)) fields.read(line);
  head.fields_end = head.size - line.size();
  return fields.finish(answers_head, head);
}

bool has_field(std::string_view head, std::string_view name) {
  std::string_view lines = skip_line_ends(head);
  take_line(lines);
  for (auto line = take_line(lines); !line.empty() && !is_empty_line(line);
       line = take_line(lines)) {
    if (line.size() > name.size() && line[name.size()] == ':' &&
        base::equal_ignoring_case(line.substr(0, name.size()), name)) {
      return true;
    }
  }
  return false;
}

}  // namespace headgate::http
