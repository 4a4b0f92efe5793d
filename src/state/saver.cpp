#include <pthread.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "file_kinds.hpp"
#include "headgate/base/error.hpp"
#include "headgate/limit/limiter.hpp"
#include "headgate/state/state_directory.hpp"

namespace headgate::state {
namespace {

// Large states are saved less often, which spares the disk.
constexpr base::Duration shortest_interval = std::chrono::seconds(1);
constexpr base::Duration longest_interval = std::chrono::seconds(5);
constexpr base::Duration interval_per_byte = std::chrono::nanoseconds(250);
/// No start after a crash is quicker, so a key that forgets its use sooner is left out.
constexpr base::Duration crash_horizon = std::chrono::seconds(1);
/// The file's age must not reach that of a tombstone while the process runs.
constexpr base::Duration longest_without_bans = std::chrono::hours(1);

}  // namespace

class Saver::Writer {
 public:
  Writer(const StateDirectory& state_dir, policy::Policy& policy)
      : state_dir_(state_dir),
        policy_(policy),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  void finish() {
    thread_ = {};
    save({});
  }

 private:
  void run(const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "headgate-state");
    std::mutex idle;
    std::unique_lock lock(idle);
    std::condition_variable_any alarm;
    base::Duration interval = shortest_interval;
    while (!alarm.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) {
      const auto bytes = static_cast<int64_t>(save(crash_horizon));
      interval = std::clamp(bytes * interval_per_byte, shortest_interval, longest_interval);
    }
  }

  /// Returns how much it wrote.
  size_t save(base::Duration horizon) {
    try {
      if (!secret_saved_) state_dir_.save_secret();
      secret_saved_ = true;
      const size_t bytes = save_bans();
      const size_t more = save_counts(horizon);
      if (std::exchange(failing_, false)) spdlog::info("state_dir: it can be written again");
      return bytes + more;
    } catch (const base::Failure& error) {
      if (!std::exchange(failing_, true)) {
        spdlog::warn("state_dir: {}; a restart would go back to the last save", error.what());
      }
      return 0;
    }
  }

  size_t save_bans() {
    const base::Now now = base::read_clocks();
    const uint64_t version = policy_.access().entries_version();
    if (version == bans_version_ && now.mono < bans_saved_at_ + longest_without_bans) return 0;
    const size_t bytes = state_dir_.files_->write(bans_file, [&](const Sink& sink) {
      std::string chunk;
      policy_.access().copy_entries([&](std::span<const policy::AccessEntry> entries) {
        chunk.clear();
        for (const policy::AccessEntry& entry : entries) {
          const size_t start = chunk.size();
          policy::append_encoded(chunk += '\0', entry, now.unix_offset);
          chunk[start] = static_cast<char>(chunk.size() - start - 1);
        }
        sink(base::as_bytes(chunk));
      });
    });
    bans_version_ = version;
    bans_saved_at_ = now.mono;
    return bytes;
  }

  size_t save_counts(base::Duration horizon) {
    return state_dir_.files_->write(counts_file, [&](const Sink& sink) {
      policy_.limiter().save(base::read_clocks(), horizon, sink);
    });
  }

  const StateDirectory& state_dir_;
  policy::Policy& policy_;
  bool secret_saved_ = false;
  bool failing_ = false;
  std::optional<uint64_t> bans_version_;
  base::Instant bans_saved_at_;
  std::jthread thread_;
};

Saver::Saver(const StateDirectory& state_dir, policy::Policy& policy)
    : writer_(state_dir.keeps_state() ? std::make_unique<Writer>(state_dir, policy) : nullptr) {}

Saver::~Saver() = default;

void Saver::finish() {
  if (writer_) writer_->finish();
}

}  // namespace headgate::state
