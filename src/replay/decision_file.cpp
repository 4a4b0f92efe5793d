#include "decision_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {

DecisionFile::DecisionFile(const std::string& path)
    : name_(path == "-" ? "standard output" : base::printable(path)),
      file_(path == "-" ? ::dup(STDOUT_FILENO)
                        : ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_) {
    throw base::BadInput(fmt::format("{}: cannot write it: {}; give --decisions another path",
                                     name_, std::strerror(errno)));
  }
}

void DecisionFile::add(const policy::Record& record) {
  constexpr size_t batch_bytes = 64 << 10;
  policy::append_json_line(record, pending_);
  if (pending_.size() >= batch_bytes) write_pending();
}

void DecisionFile::flush() {
  write_pending();
  if (error_ != 0) {
    throw base::Failure(fmt::format("{}: cannot write it: {}; the decisions in it are incomplete",
                                    name_, std::strerror(error_)));
  }
}

void DecisionFile::write_pending() {
  for (size_t done = 0; done < pending_.size() && error_ == 0;) {
    const ssize_t written = ::write(file_.get(), pending_.data() + done, pending_.size() - done);
    if (written < 0) {
      error_ = errno;
    } else {
      done += written;
    }
  }
  pending_.clear();
}

}  // namespace headgate::replay
