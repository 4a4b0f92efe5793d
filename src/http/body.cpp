#include "headgate/http/body.hpp"

#include <algorithm>

#include "text.hpp"

namespace headgate::http {

// RFC 9112 §7.1, as loosely as nginx 1.22 reads it: a bare LF ends any line, and after a size,
// a semicolon, space or tab opens an extension that may hold anything.
std::optional<Body> Body::after(char byte) const {
  const auto to = [this](State next) { return Body(next, count()); };
  const auto on_lf = [byte](Body next) {
    return byte == '\n' ? std::optional(next) : std::nullopt;
  };
  const Body after_size_line = to(count() == 0 ? State::trailer_start : State::data);

  switch (state()) {
    case State::size_start:
    case State::size:
      if (const int digit = hex_value(byte); digit >= 0) {
        return Body(State::size, std::min(count() * 16 + digit, max_run_bytes));
      }
      if (state() == State::size_start) return std::nullopt;
      if (byte == ';' || is_blank(byte)) return to(State::extension);
      return byte == '\r' ? to(State::size_cr) : on_lf(after_size_line);
    case State::extension:
      if (byte == '\n') return after_size_line;
      return to(byte == '\r' ? State::size_cr : State::extension);
    case State::size_cr: return on_lf(after_size_line);
    case State::data: return byte == '\r' ? to(State::data_cr) : on_lf(chunked());
    case State::data_cr: return on_lf(chunked());
    case State::trailer_start:
      if (byte == '\n') return Body();
      return to(byte == '\r' ? State::last_cr : State::trailer);
    case State::trailer:
      if (byte == '\n') return to(State::trailer_start);
      return to(byte == '\r' ? State::trailer_cr : State::trailer);
    case State::trailer_cr: return on_lf(to(State::trailer_start));
    case State::last_cr: return on_lf(Body());
    case State::plain:
    case State::until_close: break;
  }
  return std::nullopt;
}

std::optional<size_t> Body::read_framing(std::string_view bytes) {
  size_t read = 0;
  for (; read < bytes.size() && !done() && data_left() == 0; ++read) {
    const auto next = after(bytes[read]);
    if (!next) return std::nullopt;
    *this = *next;
  }
  return read;
}

}  // namespace headgate::http
