#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "headgate/http/request.hpp"

// A request as web frameworks route it, which is more loosely than nginx does.
namespace headgate::http {

/// The paths whose handler a request may reach, each folded: in lower case, with "/" for "\", and
/// without ";parameters", empty segments or a trailing slash.
class RoutePaths {
 public:
  /// `scratch` must hold this many times the path's size.
  static constexpr size_t scratch_factor = 7;
  static constexpr size_t capacity = 12;  ///< Of all().

  /// `path` is as sent. The results are views of it or of `scratch`.
  void read(std::string_view path, std::span<char> scratch);

  [[nodiscard]] std::span<const std::string_view> all() const { return {paths_.data(), count_}; }
  /// The one that stands for all: nginx's reading, folded, without a suffix such as ".json".
  [[nodiscard]] std::string_view canonical() const { return paths_[0]; }
  /// True if backends would not even agree on the folder, as for "/static/..;/admin".
  [[nodiscard]] bool has_dot_segments() const { return has_dot_segments_; }

 private:
  void add(std::string_view folded);

  std::array<std::string_view, capacity> paths_;
  size_t count_ = 0;
  bool has_dot_segments_ = false;
};

/// A decoded path or pattern, folded as those of RoutePaths are.
std::string fold_route(std::string_view path);

/// Whether the handler for `method`, which is in capitals, may get the request: by its own method,
/// as HEAD for GET, or by an override in a header or in the query's `_method`.
bool may_run_as(const RequestHead& head, std::string_view method);

}  // namespace headgate::http
