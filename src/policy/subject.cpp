#include "subject.hpp"

#include <utility>

#include "headgate/config/config.hpp"

namespace headgate::policy {

SubjectScratch::SubjectScratch(const RegexSet& set) : regexes(set), other_path_regexes(set) {
  size_buffers(config::Inspect::max_head_limit);
}

void SubjectScratch::size_buffers(size_t bytes) {
  const size_t count = static_cast<size_t>(Buffer::routes) + http::RoutePaths::scratch_factor;
  buffers_ = std::make_unique_for_overwrite<char[]>(count * bytes);
  buffer_bytes_ = bytes;
}

const http::RoutePaths& SubjectScratch::routes(const http::RequestHead& head) {
  if (std::exchange(routes_turn_, turn_) != turn_) {
    routes_.read(head.path,
                 {buffer(Buffer::routes).data(), http::RoutePaths::scratch_factor * buffer_bytes_});
  }
  return routes_;
}

}  // namespace headgate::policy
