#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/descriptor.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "headgate/replay/replay.hpp"

namespace headgate::replay::testing {

/// A file that has a path and leaves nothing behind.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view content = "") : file_(::memfd_create("replay", 0)) {
    std::ofstream(path(), std::ios::binary) << content;
  }

  [[nodiscard]] std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  base::Descriptor file_;
};

/// The way into a pipe that holds `content`, of at most 64 KiB, and then ends.
class Pipe {
 public:
  explicit Pipe(std::string_view content) {
    int ends[2] = {-1, -1};
    EXPECT_EQ(::pipe(ends), 0);
    read_end_ = base::Descriptor(ends[0]);
    const base::Descriptor write_end(ends[1]);
    EXPECT_EQ(::write(write_end.get(), content.data(), content.size()), std::ssize(content));
  }

  [[nodiscard]] std::string path() const {
    return "/proc/self/fd/" + std::to_string(read_end_.get());
  }

 private:
  base::Descriptor read_end_;
};

struct Replayed {
  Report report;
  std::vector<nlohmann::json> decisions;

  /// One text field of every decision, joined by spaces.
  [[nodiscard]] std::string column(const char* field) const {
    std::string joined;
    for (const nlohmann::json& decision : decisions) {
      joined += (joined.empty() ? "" : " ") + decision.value(field, std::string("-"));
    }
    return joined;
  }
};

inline Replayed replay_with(const std::string& yaml, Options options) {
  const MemoryFile decisions;
  options.decisions = decisions.path();
  Replayed replayed{
      run(config::load_text("tables: {connections: 4096, keys: 4096}\n" + yaml), options)};
  std::ifstream lines(decisions.path());
  for (std::string line; std::getline(lines, line);) {
    replayed.decisions.push_back(nlohmann::json::parse(line));
  }
  return replayed;
}

inline Replayed replay_path(const std::string& yaml, const std::string& path) {
  return replay_with(yaml, {.inputs = {path}});
}

inline Replayed replay_bytes(const std::string& yaml, std::string_view content,
                             Options options = {}) {
  const MemoryFile file(content);
  options.inputs = {file.path()};
  return replay_with(yaml, options);
}

inline const std::string two_a_minute = "rules: [{name: r, limit: 2/min}]";

/// The message with which replay refuses an input.
inline std::string refusal_of(std::string_view content, const Options& options = {}) {
  try {
    replay_bytes(two_a_minute, content, options);
  } catch (const base::BadInput& error) {
    return error.what();
  }
  return "no refusal";
}

inline ::testing::AssertionResult holds(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
}

/// A line of a combined log, so many seconds into 2023-11-15 UTC.
inline std::string log_line(int second, std::string_view target = "/",
                            std::string_view client = "192.0.2.7", int status = 200) {
  const auto two_digits = [](int number) { return std::to_string(100 + number).substr(1); };
  return std::string(client) + " - - [15/Nov/2023:" + two_digits(second / 3600) + ':' +
         two_digits(second / 60 % 60) + ':' + two_digits(second % 60) + " +0000] \"GET " +
         std::string(target) + " HTTP/1.1\" " + std::to_string(status) + " 5 \"-\" \"curl/8\"\n";
}

constexpr int64_t log_day_start = 1'700'006'400;

}  // namespace headgate::replay::testing
