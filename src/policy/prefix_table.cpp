#include "prefix_table.hpp"

#include <algorithm>
#include <bit>

namespace headgate::policy {

PrefixTable::PrefixTable(const base::Hasher& hasher) : hasher_(hasher) {}

uint64_t PrefixTable::id_of(base::Address network, unsigned bits) const {
  return hasher_.words(network.high, network.low, bits) | 1;
}

size_t PrefixTable::find(uint64_t id) const {
  size_t line = base::reduce(id, line_count);
  for (size_t step = 0; step < line_count; ++step, line = (line + 1) % line_count) {
    for (size_t way = 0; way < ways; ++way) {
      if (lines_[line].ids[way].load(std::memory_order_acquire) == id) return line * ways + way;
    }
    if (lines_[line].passed.load(std::memory_order_relaxed) == 0) break;
  }
  return absent;
}

void PrefixTable::set(const base::Prefix& prefix, base::Instant until) {
  const uint64_t id = id_of(prefix.address, prefix.bits);
  const int64_t end = until.time_since_epoch().count();
  if (const size_t slot = find(id); slot != absent) {
    ends_[slot] = end;
    return;
  }
  for (size_t line = base::reduce(id, line_count);; line = (line + 1) % line_count) {
    for (size_t way = 0; way < ways; ++way) {
      if (lines_[line].ids[way] != 0) continue;
      ends_[line * ways + way] = end;
      lines_[line].ids[way] = id;
      count(prefix, 1);
      return;
    }
    ++lines_[line].passed;
  }
}

void PrefixTable::erase(const base::Prefix& prefix) {
  const uint64_t id = id_of(prefix.address, prefix.bits);
  const size_t slot = find(id);
  if (slot == absent) return;
  lines_[slot / ways].ids[slot % ways] = 0;
  for (size_t line = base::reduce(id, line_count); line != slot / ways;
       line = (line + 1) % line_count) {
    --lines_[line].passed;
  }
  count(prefix, -1);
}

void PrefixTable::count(const base::Prefix& prefix, int change) {
  Lengths& lengths = lengths_[prefix.address.is_v4() ? 1 : 0];
  const uint64_t bit = 1ULL << prefix.bits % 64;
  lengths.prefixes[prefix.bits] += change;
  if (lengths.prefixes[prefix.bits] == 0) {
    lengths.in_use[prefix.bits / 64] &= ~bit;
  } else {
    lengths.in_use[prefix.bits / 64] |= bit;
  }
  size_ += change;
}

base::Instant PrefixTable::covered_until(base::Address address) const {
  const base::Address client = address.without_nat64();
  return client == address ? search(address) : std::max(search(address), search(client));
}

base::Instant PrefixTable::search(base::Address address) const {
  const Lengths& lengths = lengths_[address.is_v4() ? 1 : 0];
  base::Instant until = base::Instant::min();
  for (unsigned word = 0; word < lengths.in_use.size(); ++word) {
    uint64_t in_use = lengths.in_use[word].load(std::memory_order_relaxed);
    for (; in_use != 0; in_use &= in_use - 1) {
      const unsigned bits = word * 64 + std::countr_zero(in_use);
      const uint64_t id = id_of(address.masked(bits), bits);
      const size_t slot = find(id);
      if (slot == absent) continue;
      const base::Instant end{base::Duration(ends_[slot].load(std::memory_order_acquire))};
      // The slot may have gone to another prefix between the two loads.
      if (lines_[slot / ways].ids[slot % ways] == id) until = std::max(until, end);
    }
  }
  return until;
}

}  // namespace headgate::policy
