#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <string>
#include <string_view>
#include <thread>

#include "headgate/base/error.hpp"

namespace headgate::control {

/// With a name short enough to hold a socket.
class TemporaryFolder {
 public:
  TemporaryFolder() { EXPECT_NE(::mkdtemp(path_.data()), nullptr); }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_ = "/tmp/headgate-XXXXXX";
};

inline std::string read_file(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline bool eventually(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 10'000 && !holds(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return holds();
}

/// The exit status that it would bring and its message, as in "2: cause". Empty without an error.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const base::BadInput& error) {
    return std::string("2: ") + error.what();
  } catch (const base::Failure& error) {
    return std::string("1: ") + error.what();
  }
  return "";
}

/// Expects these parts, in this order.
inline void expect_parts(std::string_view text, std::initializer_list<std::string_view> parts) {
  size_t from = 0;
  for (const std::string_view part : parts) {
    from = text.find(part, from);
    ASSERT_NE(from, std::string_view::npos) << "no \"" << part << "\" in:\n" << text;
    from += part.size();
  }
}

}  // namespace headgate::control
