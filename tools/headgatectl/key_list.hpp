#pragma once

#include <cstddef>
#include <istream>
#include <optional>
#include <string>
#include <utility>

namespace headgate::ctl {

/// Reads keys, one on each line. Blanks around a key, empty lines and a byte order mark are left
/// out.
class KeyList {
 public:
  KeyList(std::istream& input, std::string name) : input_(input), name_(std::move(name)) {}

  /// None at the end. Throws base::BadInput for what is no list of keys.
  std::optional<std::string> next();
  /// Of the last key, from 1.
  [[nodiscard]] size_t line() const { return line_; }

 private:
  std::istream& input_;
  std::string name_;
  size_t line_ = 0;
};

}  // namespace headgate::ctl
