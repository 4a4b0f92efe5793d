#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace headgate::http {

/// Finds the end of a head that comes in pieces, in linear time, so that it is scanned only once.
/// It agrees with the scans, also on bare LF, leading empty lines and HTTP/0.9.
class HeadEnd {
 public:
  HeadEnd() = default;  ///< Of a request.
  static HeadEnd of_request() { return {}; }
  static HeadEnd of_response();

  /// How many bytes of `piece` complete the head, or nothing if the head goes on. A request's first
  /// line ends the head when it is HTTP/0.9, or cannot be a request line at all. Exactly then
  /// would a scan of all that was fed stop saying `incomplete`. Start anew for the next head.
  std::optional<size_t> feed(std::string_view piece);

 private:
  uint8_t state_ = 0;
};

}  // namespace headgate::http
