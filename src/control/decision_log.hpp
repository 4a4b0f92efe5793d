#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "headgate/base/counter.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/policy/record.hpp"

namespace headgate::control {

/// A file of lines that may be moved, removed or truncated at any time. For one thread.
class LogFile {
 public:
  /// Makes missing folders. Throws base::Failure.
  explicit LogFile(std::string path);

  /// Keeps the old file if the path cannot be opened.
  bool reopen();
  /// Goes to whatever file the path names now. Returns how many lines it took; the others are lost.
  /// The file never keeps a part of a line.
  size_t append(std::string_view lines);

 private:
  [[nodiscard]] bool was_moved() const;
  size_t write(std::string_view bytes);
  bool take_back(size_t bytes);

  std::string path_;
  base::Descriptor file_;
  std::string unsent_;  // The rest of a line that a pipe took only the start of.
  bool failing_ = false;
};

/// Writes the workers' refusals from a thread of its own, so that a slow disk costs only records.
class DecisionLog {
 public:
  using Source = std::function<bool(policy::StoredRecord&)>;

  explicit DecisionLog(Source source);
  /// Writes what is left.
  ~DecisionLog();

  /// Null: records are discarded.
  void write_to(std::shared_ptr<LogFile> file);
  void reopen();

  [[nodiscard]] uint64_t written() const { return written_.get(); }
  [[nodiscard]] uint64_t lost() const { return lost_.get(); }

 private:
  void work();
  void drain(LogFile* file);

  const Source source_;
  base::Counter written_;
  base::Counter lost_;
  std::mutex mutex_;  // Guards the next three, and is never held during I/O.
  std::shared_ptr<LogFile> file_;
  bool reopen_ = false;
  bool stopping_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace headgate::control
