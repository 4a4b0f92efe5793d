#include "headgate/http/head_end.hpp"

#include "outline.hpp"

namespace headgate::http {

HeadEnd HeadEnd::of_response() {
  HeadEnd end;
  end.state_ = static_cast<uint8_t>(Place::before_status_line);
  return end;
}

std::optional<size_t> HeadEnd::feed(std::string_view piece) {
  auto place = static_cast<Place>(state_);
  const size_t read = advance(place, piece);
  state_ = static_cast<uint8_t>(place);
  return is_final(place) ? std::optional(read) : std::nullopt;
}

}  // namespace headgate::http
