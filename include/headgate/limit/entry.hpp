#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

// The key table's layout. It is here only so that Core's fast path can be inline.
namespace headgate::limit {

using Wide = __int128_t;

/// What one key has used. Each algorithm gives the bits its own meaning; zero is "nothing".
using State = Wide;

namespace flag {
constexpr uint16_t locked = 1;      ///< By a worker.
constexpr uint16_t borrowed = 2;    ///< By another thread, from which a worker may take it back.
constexpr uint16_t refused = 4;     ///< Has refused since it last remembered nothing.
constexpr uint16_t cleared = 8;     ///< What the cores now hold was drawn before a clear.
constexpr uint16_t erased = 16;     ///< A clear has voided `state`, which only workers write.
constexpr uint16_t in_debt = 32;    ///< A local window that a settled cost took over its limit.
constexpr uint16_t visit = 64;      ///< Two bits count the visits within one stamp.
constexpr uint16_t hot = 192;       ///< That count at its highest.
constexpr uint16_t stamp = 0xff00;  ///< The time of the last visit, in steps of 2 ms.

/// The flags, or a whole head as one word, after a visit at `now_ns`. A key is hot from about 2,000
/// requests a second, where a lease begins to save more than its renewal costs.
template <class Word>
constexpr Word visited(Word flags, int64_t now_ns) {
  const auto step = static_cast<Word>(now_ns >> 13 & stamp);
  if ((flags & stamp) != step) return step | (flags & ~Word{stamp | hot});
  return (flags & hot) == hot ? flags : flags + visit;
}
}  // namespace flag

/// The lock shares a word with these facts, so that unlocking also stores them.
struct alignas(8) EntryHead {
  uint16_t flags;
  uint16_t quota;  ///< The index of the quota that `state` is measured in.
  uint32_t extra;  ///< Local scope: the tokens on cores. Otherwise: the index of its Share.

  bool operator==(const EntryHead&) const = default;
};

struct Entry {
  std::atomic<uint64_t> hash;  ///< Zero: never used. Changes only under the lock.
  std::atomic<uint64_t> word;  ///< An EntryHead. The fast paths are faster without taking it apart.
  State state;

  [[nodiscard]] EntryHead head() const {
    return std::bit_cast<EntryHead>(word.load(std::memory_order_relaxed));
  }
  bool swap_head(EntryHead expected, EntryHead after) {
    auto before = std::bit_cast<uint64_t>(expected);
    return word.compare_exchange_strong(before, std::bit_cast<uint64_t>(after));
  }
  /// For workers. Waits for another worker, but only briefly for a borrower.
  EntryHead lock();
  void unlock(EntryHead after) {
    word.store(std::bit_cast<uint64_t>(after), std::memory_order_release);
  }
};

struct alignas(64) Line {
  std::array<Entry, 2> entries;

  /// The one that is the key's, if either is.
  Entry& likely_entry(uint64_t hash) {
    return entries[entries[1].hash.load(std::memory_order_relaxed) == hash ? 1 : 0];
  }
};
static_assert(sizeof(Line) == 64);

}  // namespace headgate::limit
