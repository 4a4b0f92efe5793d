#pragma once

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstdint>

#include "headgate/base/hash.hpp"
#include "headgate/flow/record_pool.hpp"

namespace headgate::flow {

/// From a connection's id to its entry, in one cache line and without a branch to mispredict. A
/// line has eight slots and on average at most four in use, so 2% of them spill into the next.
class ConnectionIndex {
 public:
  explicit ConnectionIndex(uint32_t entries) : lines_(entries / 4 + 2) {}

  void prefetch(uint64_t id) const { __builtin_prefetch(&lines_[home(id)]); }

  /// Usually the id's entry, if it has one.
  [[nodiscard]] Index guess(uint64_t id) const {
    const Line& line = lines_[home(id)];
    return line.entries[std::countr_zero(line.slots_with(tag_of(id)) | 1U << 2 * slots) / 2];
  }

  /// The first entry that may be the id's and that `is_it` accepts, or no_index.
  template <class Test>
  [[nodiscard]] Index find(uint64_t id, Test is_it) const {
    size_t at = home(id);
    for (size_t left = lines_.size(); left > 0; --left, at = next(at)) {
      const Line& line = lines_[at];
      for (unsigned found = line.slots_with(tag_of(id)); found != 0; found &= found - 1) {
        const Index entry = line.entries[std::countr_zero(found) / 2];
        if (is_it(entry)) return entry;
      }
      if (line.spilled == 0) break;
    }
    return no_index;
  }

  void insert(uint64_t id, Index entry) {
    for (size_t at = home(id);; ++lines_[at].spilled, at = next(at)) {
      Line& line = lines_[at];
      if (const unsigned free = line.slots_with(0)) {
        line.tags[std::countr_zero(free) / 2] = tag_of(id);
        line.entries[std::countr_zero(free) / 2] = entry;
        return;
      }
    }
  }

  /// It must be there.
  void erase(uint64_t id, Index entry) {
    for (size_t at = home(id);; --lines_[at].spilled, at = next(at)) {
      Line& line = lines_[at];
      for (unsigned found = line.slots_with(tag_of(id)); found != 0; found &= found - 1) {
        if (line.entries[std::countr_zero(found) / 2] != entry) continue;
        line.tags[std::countr_zero(found) / 2] = 0;
        return;
      }
    }
  }

 private:
  static constexpr unsigned slots = 8;

  struct alignas(64) Line {
    std::array<uint16_t, slots> tags;      ///< Zero in a free slot.
    std::array<Index, slots + 1> entries;  ///< The last stays no_index, for a guess that fails.
    uint32_t spilled;                      ///< Ids that found it full, and went on.

    /// Bit 2n stands for slot n.
    [[nodiscard]] unsigned slots_with(uint16_t tag) const {
#if defined(__SSE2__)
      const __m128i all = _mm_load_si128(reinterpret_cast<const __m128i*>(tags.data()));
      return _mm_movemask_epi8(_mm_cmpeq_epi16(all, _mm_set1_epi16(tag))) & 0x5555;
#else
      unsigned found = 0;
      for (unsigned slot = 0; slot < slots; ++slot)
        found |= unsigned{tags[slot] == tag} << 2 * slot;
      return found;
#endif
    }
  };

  static uint16_t tag_of(uint64_t id) { return id | 1; }
  [[nodiscard]] size_t home(uint64_t id) const { return base::reduce(id, lines_.size()); }
  [[nodiscard]] size_t next(size_t at) const { return at + 1 == lines_.size() ? 0 : at + 1; }

  base::TableMemory<Line> lines_;
};

}  // namespace headgate::flow
