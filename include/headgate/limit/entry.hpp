#pragma once

#include <array>
#include <atomic>
#include <cstdint>

// The host table's layout. It is here only so that Core's fast path can be inline.
namespace headgate::limit {

using Wide = __int128_t;

/// What one key has used. Each algorithm gives the bits its own meaning; zero is "nothing".
using State = Wide;

/// Waits for a lock that is held for a few dozen instructions, and returns the word it guards.
uint16_t lock_contended(std::atomic<uint16_t>& word);

/// The lock and a few facts share a word, so that unlocking also stores them.
namespace flag {
constexpr uint16_t locked = 1;
constexpr uint16_t refused = 2;     ///< Has refused since it last remembered nothing.
constexpr uint16_t cleared = 4;     ///< What the cores now hold was drawn before a clear.
constexpr uint16_t visit = 8;       ///< Two bits count the visits within one stamp.
constexpr uint16_t hot = 24;        ///< That count at its highest.
constexpr uint16_t stamp = 0xffe0;  ///< The time of the last visit, in steps of 4 ms.

/// The word after a visit at `now_ns`.
constexpr uint16_t visited(uint16_t word, int64_t now_ns) {
  const auto step = static_cast<uint16_t>(now_ns >> 17 & stamp);
  if ((word & stamp) != step) return step | (word & (refused | cleared));
  return (word & hot) == hot ? word : word + visit;
}
}  // namespace flag

struct Entry {
  std::atomic<uint64_t> hash;  ///< Zero: never used. Changes only under the lock.
  std::atomic<uint16_t> word;
  uint16_t quota;  ///< The index of the quota that `state` is measured in.
  uint32_t extra;  ///< Local scope: the tokens on cores. Otherwise: its record of fleet state.
  State state;

  uint16_t lock() {
    const uint16_t before = word.exchange(flag::locked, std::memory_order_acquire);
    return (before & flag::locked) != 0 ? lock_contended(word) : before;
  }
  void unlock(uint16_t after) { word.store(after, std::memory_order_release); }
};

struct alignas(64) Line {
  std::array<Entry, 2> entries;
};
static_assert(sizeof(Line) == 64);

}  // namespace headgate::limit
