#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "headgate/base/address.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/base/time.hpp"

namespace headgate::policy {

/// Prefixes, each with the time at which it ends. One thread at a time writes, and any reads
/// without a lock. It holds keyed 64-bit hashes, and entries never move, so a reader cannot miss
/// one.
class PrefixTable {
 public:
  explicit PrefixTable(const base::Hasher& hasher);

  /// The caller keeps the number of prefixes within max_bans.
  void set(const base::Prefix& prefix, base::Instant until);
  void erase(const base::Prefix& prefix);

  /// The latest end among the prefixes that cover the address; Instant::min() if there are none.
  /// It reads one cache line for each prefix length in use.
  [[nodiscard]] base::Instant covered_until(base::Address address) const;
  [[nodiscard]] bool contains(const base::Prefix& prefix) const {
    return find(id_of(prefix.address, prefix.bits)) != absent;
  }
  [[nodiscard]] uint32_t size() const { return size_.load(std::memory_order_relaxed); }

 private:
  static constexpr size_t ways = 7;
  static constexpr size_t line_count = 1 << 18;  // Full at 55% of the slots.
  static constexpr size_t absent = ~size_t{0};

  struct alignas(64) Line {
    std::array<std::atomic<uint64_t>, ways> ids;
    std::atomic<uint64_t> passed;  // Entries that found this line full and lie further on.
  };

  /// The prefix lengths of one address family that are in use.
  struct Lengths {
    std::array<std::atomic<uint64_t>, 3> in_use{};
    std::array<uint32_t, 129> prefixes{};
  };

  [[nodiscard]] uint64_t id_of(base::Address network, unsigned bits) const;
  [[nodiscard]] size_t find(uint64_t id) const;
  [[nodiscard]] base::Instant search(base::Address address) const;
  void count(const base::Prefix& prefix, int change);

  base::Hasher hasher_;
  base::TableMemory<Line> lines_{line_count, base::Paging::on_use};
  base::TableMemory<std::atomic<int64_t>> ends_{line_count * ways, base::Paging::on_use};
  std::array<Lengths, 2> lengths_;
  std::atomic<uint32_t> size_{0};
};

}  // namespace headgate::policy
