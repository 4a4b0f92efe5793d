#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "headgate/base/descriptor.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {

/// A file or a pipe. Use either read() or read_at(). Each throws base::BadInput if reading fails.
class Input {
 public:
  /// "-" is standard input. Throws base::BadInput for a kind of file that replay cannot read.
  explicit Input(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Report::Format format() const { return format_; }
  [[nodiscard]] bool is_same_file(const std::string& path) const;
  /// Zero for a pipe.
  [[nodiscard]] uint64_t size() const { return size_; }
  /// How many bytes read() has given.
  [[nodiscard]] uint64_t position() const { return position_; }

  /// Returns zero at the end.
  size_t read(std::span<char> into);
  /// Reads less than asked only at the end. A pipe is copied to a temporary file as it goes.
  size_t read_at(uint64_t offset, std::span<char> into);

 private:
  size_t read_source(std::span<char> into);
  void copy_until(uint64_t end);
  [[noreturn]] void fail_to_read() const;

  std::string name_;
  base::Descriptor source_;
  base::Descriptor copy_;
  std::string head_;    // The first bytes, taken to tell the format.
  uint64_t start_ = 0;  // Where a file stood when it was handed over.
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  bool at_end_ = false;
  Report::Format format_;
};

}  // namespace headgate::replay
