#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/base/descriptor.hpp"

namespace headgate::replay {

/// A temporary file without a name, for text that comes from a pipe or a compressed file and is
/// needed a second time. It is made when it is first used.
class Spool {
 public:
  /// Returns where the text starts. Throws base::Failure.
  uint64_t append(std::string_view text);
  [[nodiscard]] int file() const { return file_.get(); }

 private:
  base::Descriptor file_;
  uint64_t size_ = 0;
};

}  // namespace headgate::replay
