#include "spool.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

/// Not /tmp, which is often memory.
std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

[[noreturn]] void fail_to_copy() {
  const char* cause = std::strerror(errno);
  throw base::Failure(
      fmt::format("{}: cannot keep a copy of the piped or compressed log: {}; set TMPDIR, or give "
                  "the log as a plain file",
                  base::printable(temporary_folder()), cause));
}

}  // namespace

uint64_t Spool::append(std::string_view text) {
  if (!file_) {
    std::string path = temporary_folder() + "/headgate-replay-XXXXXX";
    file_ = base::Descriptor(::mkstemp(path.data()));
    if (!file_) fail_to_copy();
    ::unlink(path.c_str());
  }
  const uint64_t start = size_;
  size_ += text.size();
  while (!text.empty()) {
    const ssize_t written = ::write(file_.get(), text.data(), text.size());
    if (written < 0) fail_to_copy();
    text.remove_prefix(written);
  }
  return start;
}

}  // namespace headgate::replay
