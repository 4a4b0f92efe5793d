#include "headgate/flow/connection_table.hpp"

namespace headgate::flow {

ConnectionTable::ConnectionTable(uint32_t entries)
    : entries_(entries, base::Paging::at_start),
      slots_(2 * size_t{entries} + 1),
      links_(entries + size_t{1}) {}

void ConnectionTable::erase(Connection& connection) {
  const Index index = index_of(connection);
  size_t hole = home(tag_of(connection.id));
  while (slots_[hole].entry != index) hole = next(hole);

  // Close the hole, so that look-ups can go on stopping at the first empty slot.
  for (size_t at = next(hole); slots_[at].entry != none; at = next(at)) {
    const size_t wanted = home(slots_[at].tag);
    // Differences wrap at 2^64 and not at the table's size, which keeps their order.
    if (at - wanted >= at - hole) {
      slots_[hole] = slots_[at];
      hole = at;
    }
  }
  slots_[hole] = {};

  list(connection.standing).remove(links_.data(), index);
  connection.id = 0;
  entries_.give_back(index);
}

void ConnectionTable::prefetch_oldest(Standing standing, uint32_t count) const {
  Index index = lists_[static_cast<size_t>(standing)].front;
  for (uint32_t step = 0; step < 2 * count && index != none; ++step, index = links_[index].next) {
    if (step < count) {
      prefetch_index(entries_[index].id);
    } else {
      __builtin_prefetch(&entries_[index], 1);  // For the next call.
    }
  }
}

}  // namespace headgate::flow
