#include "decision_log.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "errno_text.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::control {
namespace {

constexpr std::chrono::milliseconds drain_interval{50};
constexpr size_t max_records_per_drain = 16384;

}  // namespace

LogFile::LogFile(std::string path) : path_(std::move(path)) {
  std::error_code shown_by_open;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), shown_by_open);
  if (!reopen()) {
    const std::string cause = errno_text();
    throw base::Failure(fmt::format("decision_log: {}: {}; choose a file that this user may write",
                                    base::printable(path_), cause));
  }
}

bool LogFile::reopen() {
  // O_NONBLOCK is for a pipe whose reader stalls. Client addresses are not for every user to read.
  base::Descriptor file(::open(
      path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0640));
  if (!file) return false;
  if (was_moved()) unsent_.clear();
  file_ = std::move(file);
  return true;
}

bool LogFile::was_moved() const {
  struct stat named{};
  struct stat held{};
  return ::stat(path_.c_str(), &named) != 0 || ::fstat(file_.get(), &held) != 0 ||
         named.st_ino != held.st_ino || named.st_dev != held.st_dev;
}

size_t LogFile::append(std::string_view lines) {
  if (was_moved()) reopen();
  unsent_.erase(0, write(unsent_));
  size_t size = unsent_.empty() ? write(lines) : 0;
  const bool failing = size < lines.size();
  if (failing && !failing_) {
    const std::string cause = errno_text();
    spdlog::error("decision_log: {}: {}; records are lost until it can be written",
                  base::printable(path_), cause);
  }
  failing_ = failing;
  const size_t started = size - (lines.substr(0, size).rfind('\n') + 1);
  if (started > 0 && !take_back(started)) {
    unsent_ = lines.substr(size, lines.find('\n', size) + 1 - size);
    size += unsent_.size();
  }
  return std::ranges::count(lines.substr(0, size), '\n');
}

size_t LogFile::write(std::string_view bytes) {
  size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t size = ::write(file_.get(), bytes.data() + done, bytes.size() - done);
    if (size <= 0) break;
    done += size;
  }
  return done;
}

/// False for a pipe, which cannot.
bool LogFile::take_back(size_t bytes) {
  const off_t end = ::lseek(file_.get(), 0, SEEK_END);
  return end >= static_cast<off_t>(bytes) &&
         ::ftruncate(file_.get(), end - static_cast<off_t>(bytes)) == 0;
}

DecisionLog::DecisionLog(Source source) : source_(std::move(source)), thread_([this] { work(); }) {
  ::pthread_setname_np(thread_.native_handle(), "decision-log");
}

DecisionLog::~DecisionLog() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  changed_.notify_one();
  thread_.join();
}

void DecisionLog::write_to(std::shared_ptr<LogFile> file) {
  const std::lock_guard lock(mutex_);
  file_ = std::move(file);
}

void DecisionLog::reopen() {
  const std::lock_guard lock(mutex_);
  reopen_ = true;
}

void DecisionLog::work() {
  for (bool last_turn = false; !last_turn;) {
    std::unique_lock lock(mutex_);
    last_turn = changed_.wait_for(lock, drain_interval, [this] { return stopping_; });
    const std::shared_ptr<LogFile> file = file_;
    const bool reopen = std::exchange(reopen_, false);
    lock.unlock();

    if (file && reopen) file->reopen();
    drain(file.get());
  }
}

void DecisionLog::drain(LogFile* file) {
  std::string lines;
  size_t records = 0;
  for (policy::StoredRecord record; records < max_records_per_drain && source_(record); ++records) {
    policy::append_json_line(record.view(), lines);
  }
  if (records == 0 || file == nullptr) return;
  const size_t whole = file->append(lines);
  written_.add(whole);
  lost_.add(records - whole);
}

}  // namespace headgate::control
