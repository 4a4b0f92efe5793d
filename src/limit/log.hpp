#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "headgate/limit/entry.hpp"
#include "pool.hpp"

namespace headgate::limit {

/// A cache line of a log's runs, each a time and the tokens used then.
struct alignas(64) Chunk {
  std::array<int64_t, 5> at_ns;
  std::array<uint16_t, 5> tokens;
  uint8_t begin;
  uint8_t end;
  uint32_t next;
};

struct Chunks : Pool<Chunk> {
  using Pool::Pool;
  std::atomic<uint64_t> merges{0};
};

/// A sliding log. The newest run is in the State, so a key seen once takes no chunk; the others are
/// in a ring of chunks. With no chunk to be had, the newest run takes in the next one at the later
/// time, which can refuse too long but never admits too much.
class Log {
 public:
  static constexpr int64_t max_count = 10'000;

  Log(Chunks& chunks, State state);
  [[nodiscard]] State state() const;

  [[nodiscard]] int64_t newest_ns() const { return head_.newest_ns; }
  [[nodiscard]] int64_t tokens_after(int64_t horizon_ns) const;
  /// The time of the token that has `later` tokens after it, of which there must be one.
  [[nodiscard]] int64_t time_before_last(int64_t later) const;

  void append(int64_t tokens, int64_t at_ns);
  void remove_newest(int64_t tokens);
  /// Forgets all that is not after the horizon.
  void expire(int64_t horizon_ns);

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
