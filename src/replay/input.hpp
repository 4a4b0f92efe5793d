#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/replay/report.hpp"

struct archive;

namespace headgate::replay {

/// A file or a pipe, read once from its start, and uncompressed on the way.
class Input {
 public:
  /// "-" is standard input. Throws base::BadInput if it cannot be read, or is of a kind that replay
  /// does not read.
  explicit Input(const std::string& path);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Report::Format format() const { return format_; }
  /// As it is stored. Zero for a pipe.
  [[nodiscard]] uint64_t size() const { return size_; }
  /// How many of the stored bytes have been taken.
  [[nodiscard]] uint64_t position() const;

  /// Gives less than asked only at the end, or where the input is damaged.
  size_t read(std::span<char> into);
  /// Why it ended early, if it did.
  [[nodiscard]] const std::string& damage() const { return damage_; }

  /// True for a plain file: read() gives the bytes of file() from start() on.
  [[nodiscard]] bool can_be_read_again() const;
  [[nodiscard]] uint64_t start() const { return start_; }
  base::Descriptor take_file() && { return std::move(file_); }

 private:
  void next_chunk();

  std::string name_;
  base::Descriptor file_;
  std::unique_ptr<archive, int (*)(archive*)> stream_;
  std::string_view chunk_;  // What libarchive has given and read() has not.
  std::string damage_;
  uint64_t start_ = 0;  // Where a file stood when it was handed over.
  uint64_t size_ = 0;
  bool at_end_ = false;
  Report::Format format_;
};

/// "standard input" for "-", and otherwise the path, safe for a terminal.
std::string input_name(const std::string& path);
bool is_same_file(const std::string& input_path, const std::string& other_path);

}  // namespace headgate::replay
