#include "headgate/flow/connection_table.hpp"

namespace headgate::flow {

ConnectionTable::ConnectionTable(uint32_t entries)
    : entries_(entries, base::Paging::at_start), index_(entries), links_(entries + size_t{1}) {}

void ConnectionTable::erase(Connection& connection) {
  const Index index = index_of(connection);
  index_.erase(connection.id, index);
  list(connection.retention_).remove(links_.data(), index);
  connection.id = 0;
  entries_.give_back(index);
}

void ConnectionTable::prefetch_oldest(Retention retention, uint32_t count) const {
  Index index = lists_[static_cast<size_t>(retention)].front;
  for (uint32_t step = 0; step < 2 * count && index != no_index;
       ++step, index = links_[index].next) {
    if (step < count) {
      prefetch_index(entries_[index].id);
    } else {
      __builtin_prefetch(&entries_[index], 1);  // For the next call.
    }
  }
}

}  // namespace headgate::flow
