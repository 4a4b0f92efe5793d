#include "headgate/control/deny_files.hpp"

#include <pthread.h>
#include <spdlog/spdlog.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <utility>

#include "headgate/base/bytes.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/blocklist.hpp"

namespace headgate::control {
namespace {

constexpr auto deny_look_interval = std::chrono::milliseconds(200);
/// A file that changes between every two looks is read after so many, for what was added to it.
constexpr unsigned max_restless_looks = 10;

/// Changes whenever the file does. All zeros if there is none.
using FileVersion = std::array<int64_t, 6>;

FileVersion version_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {static_cast<int64_t>(status.st_dev),
          static_cast<int64_t>(status.st_ino),
          status.st_size,
          status.st_mtim.tv_nsec,
          status.st_ctim.tv_sec,
          status.st_ctim.tv_nsec};
}

}  // namespace

/// Knows whether a file has been written to and not yet closed, as during a slow download.
class WriterWatch {
 public:
  bool is_being_written(const std::string& path) {
    const int watch = inotify_add_watch(events_.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE);
    if (watch != watch_) {  // The name has gone to another file.
      inotify_rm_watch(events_.get(), std::exchange(watch_, watch));
      writing_ = false;
    }
    std::array<char, 64 * sizeof(inotify_event)> buffer{};  // Events on a file carry no name.
    for (ssize_t size = 0; (size = read(events_.get(), buffer.data(), buffer.size())) > 0;) {
      for (ssize_t at = 0; at < size; at += sizeof(inotify_event)) {
        if (base::load<int>(&buffer[at + offsetof(inotify_event, wd)]) != watch_) continue;
        const auto mask = base::load<uint32_t>(&buffer[at + offsetof(inotify_event, mask)]);
        writing_ = (mask & IN_MODIFY) != 0;
      }
    }
    return writing_;
  }

 private:
  base::Descriptor events_{inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
  int watch_ = -1;
  bool writing_ = false;
};

class DenyFiles::File {
 public:
  explicit File(std::string path) : path_(std::move(path)), seen_(version_of(path_)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const config::Blocklist& list() const { return list_; }
  [[nodiscard]] bool is_failing() const { return !error_.empty(); }

  /// True if its entries have changed.
  bool look() {
    const bool writing = writers_.is_being_written(path_);
    const FileVersion version = version_of(path_);
    const bool at_rest = std::exchange(seen_, version) == version;
    if (!at_rest && ++restless_looks_ < max_restless_looks) return false;
    restless_looks_ = 0;
    const std::pair attempt{version, at_rest && !writing};
    if (std::exchange(last_attempt_, attempt) == attempt) return false;
    try {
      return read(attempt.second);
    } catch (const base::BadInput& error) {
      if (std::exchange(error_, error.what()) == error.what()) return false;
      spdlog::warn("deny_files: {}; its last good list stays in force, entries: {}", error_,
                   list_.prefixes.size());
      return false;
    }
  }

 private:
  bool read(bool finished) {
    config::Blocklist fresh = config::read_blocklist(path_);
    finished &= version_of(path_) == seen_;
    const bool only_adds = std::ranges::includes(fresh.prefixes, list_.prefixes);
    if (!finished && !(only_adds && fresh.ends_in_newline)) return false;
    if (list_.ends_in_newline && !fresh.ends_in_newline &&
        fresh.prefixes.size() < list_.prefixes.size()) {
      throw base::BadInput(path_ + ": the file seems cut off; if not, end it with a newline");
    }
    for (const std::string& warning : fresh.warnings) spdlog::warn("deny_files: {}", warning);
    spdlog::info("deny_files: {} is in force, entries: {}", path_, fresh.prefixes.size());
    error_.clear();
    return std::exchange(list_, std::move(fresh)).prefixes != list_.prefixes;
  }

  std::string path_;
  WriterWatch writers_;
  FileVersion seen_;
  unsigned restless_looks_ = 0;
  std::optional<std::pair<FileVersion, bool>> last_attempt_;  // And whether it was finished.
  config::Blocklist list_;
  std::string error_;
};

DenyFiles::DenyFiles(policy::Policy& policy) : policy_(policy) {
  refresh();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "headgate-deny");
    std::mutex idle;
    std::unique_lock lock(idle);
    std::condition_variable_any alarm;
    while (!alarm.wait_for(lock, stop, deny_look_interval, [&] { return stop.stop_requested(); })) {
      refresh();
    }
  });
}

DenyFiles::~DenyFiles() = default;

void DenyFiles::refresh() {
  const std::lock_guard lock(mutex_);
  const auto config = policy_.config();
  const bool reloaded = std::exchange(config_, config) != config;
  const std::vector<std::string>& paths = config->deny_files;
  bool changed = files_.remove_if([&](const File& file) {
    return std::ranges::count(paths, file.path()) == 0;
  }) > 0;
  for (const std::string& path : paths) {
    if (std::ranges::count(files_, path, &File::path) == 0) files_.emplace_back(path);
  }
  for (File& file : files_) {
    const bool is_new = file.look();
    changed |= is_new;
    if (!is_new && !reloaded) continue;
    if (const auto warning = config::proxy_warning(file.list(), file.path(), *config)) {
      spdlog::warn("deny_files: {}", *warning);
    }
  }
  failing_ = static_cast<uint32_t>(std::ranges::count_if(files_, &File::is_failing));
  if (!changed) return;
  std::vector<base::Prefix> all;
  for (const File& file : files_) {
    const auto added =
        all.insert(all.end(), file.list().prefixes.begin(), file.list().prefixes.end());
    std::inplace_merge(all.begin(), added, all.end());
  }
  policy_.access().set_blocklist(std::move(all));
}

}  // namespace headgate::control
