#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "headgate/limit/entry.hpp"
#include "record_pool.hpp"

namespace headgate::limit {

/// A cache line of a log's runs, each a time and the tokens used then.
struct alignas(64) Chunk {
  std::array<int64_t, 5> at_ns;
  std::array<uint16_t, 5> tokens;
  uint8_t begin;
  uint8_t end;
  uint32_t next;
};

class Chunks {
 public:
  explicit Chunks(size_t size) : pool_(size) {}

  /// Zero when there is none left.
  uint32_t take() {
    const uint32_t index = pool_.take();
    if (index != 0) in_use_.fetch_add(1, std::memory_order_relaxed);
    return index;
  }
  void give(uint32_t index) {
    pool_.give(index);
    in_use_.fetch_sub(1, std::memory_order_relaxed);
  }
  Chunk& operator[](uint32_t index) { return pool_[index]; }
  [[nodiscard]] uint32_t end() const { return pool_.end(); }
  [[nodiscard]] bool half_full() const {
    return in_use_.load(std::memory_order_relaxed) > pool_.size() / 2;
  }

  std::atomic<uint64_t> merges{0};

 private:
  std::atomic<uint32_t> in_use_{0};
  RecordPool<Chunk, &Chunk::next> pool_;
};

/// A sliding log. The newest run is in the State, so a key seen once takes no chunk; the others are
/// in a ring of chunks. With no chunk to be had, the newest run takes in the next one at the later
/// time, which can refuse too long but never admits too much.
class Log {
 public:
  static constexpr int64_t max_count = 10'000;

  /// No log has more, since each run holds a token.
  static constexpr size_t max_chunks = 65'535 / 5 + 2;

  struct Run {
    int64_t at_ns;
    uint16_t tokens;
  };

  Log(Chunks& chunks, State state);
  [[nodiscard]] State state() const;

  [[nodiscard]] int64_t newest_ns() const { return head_.newest_ns; }
  [[nodiscard]] int64_t tokens_after(int64_t horizon_ns) const;
  /// The time of the token that has `later` tokens after it, of which there must be one.
  [[nodiscard]] int64_t time_before_last(int64_t later) const;

  void append(int64_t tokens, int64_t at_ns);
  /// Takes tokens out of the first runs that are not before `at_ns`, or else out of the newest.
  void remove(int64_t tokens, int64_t at_ns);
  /// Forgets all that is not after the horizon.
  void expire(int64_t horizon_ns);

  // For a thread that does not hold the key's lock.

  /// Oldest first. If the log changes meanwhile, they are nonsense.
  void copy_runs(std::vector<Run>& runs) const;
  /// The state with all tokens at the newest time.
  [[nodiscard]] State without_chunks() const;

 private:
  struct Head {
    int64_t newest_ns;
    uint32_t last_chunk;  // Its `next` is the first.
    uint16_t newest_tokens;
    uint16_t tokens;
  };

  /// Visits the runs in chunks, oldest first, until `visit` returns false.
  template <class Visit>
  void each_older_run(Visit visit) const;
  bool retire_newest();

  Chunks& chunks_;
  Head head_;
};

}  // namespace headgate::limit
