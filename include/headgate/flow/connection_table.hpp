#pragma once

#include <array>
#include <cstdint>

#include "headgate/flow/connection.hpp"
#include "headgate/flow/connection_index.hpp"
#include "headgate/flow/list.hpp"
#include "headgate/flow/record_pool.hpp"

namespace headgate::flow {

/// One worker's connections: entries that never move, an index by id, and a list for each
/// Retention. An entry costs 92 bytes.
///
/// A connection is known by its 64-bit id alone. With a million entries, one new connection in
/// 2 × 10^13 is mistaken for another.
class ConnectionTable {
 public:
  explicit ConnectionTable(uint32_t entries);

  // A look-up in three steps, each of which fetches what the next one reads.
  void prefetch_index(uint64_t id) const { index_.prefetch(id); }
  [[nodiscard]] Index guess(uint64_t id) const {
    const Index guessed = index_.guess(id);
    __builtin_prefetch(&entries_[guessed], 1);
    return guessed;
  }
  Connection* find(uint64_t id, Index guessed) {
    return entries_[guessed].id == id ? &entries_[guessed] : find(id);
  }

  Connection* find(uint64_t id) {
    const Index found = index_.find(id, [&](Index entry) { return entries_[entry].id == id; });
    return found == no_index ? nullptr : &entries_[found];
  }

  /// A blank entry. The id must be absent and not zero, and the table not full.
  Connection& insert(uint64_t id, Retention retention) {
    const Index index = entries_.take();
    index_.insert(id, index);
    list(retention).push_back(links_.data(), index);
    Connection& connection = entries_[index];
    connection = {};
    connection.id = id;
    connection.retention_ = retention;
    return connection;
  }

  /// The same for a saved one, without the records that it had.
  Connection& insert(const Connection& saved) {
    Connection& connection = insert(saved.id, saved.retention_) = saved;
    connection.attached = 0;
    connection.copied = no_index;
    return connection;
  }

  void erase(Connection& connection);

  /// Puts it at the back of a list, which may be its own.
  void move(Connection& connection, Retention retention) {
    const Index index = index_of(connection);
    list(connection.retention_).remove(links_.data(), index);
    list(retention).push_back(links_.data(), index);
    connection.retention_ = retention;
  }

  Connection* oldest(Retention retention) {
    const Index front = list(retention).front;
    return front == no_index ? nullptr : &entries_[front];
  }
  /// Ahead of erasing that many from the front of a list.
  void prefetch_oldest(Retention retention, uint32_t count) const;

  Connection& operator[](Index index) { return entries_[index]; }
  [[nodiscard]] Index index_of(const Connection& entry) const { return entries_.index_of(entry); }
  [[nodiscard]] Index high_water() const { return entries_.high_water(); }
  [[nodiscard]] uint32_t capacity() const { return entries_.capacity(); }
  [[nodiscard]] uint32_t size() const { return entries_.used(); }
  [[nodiscard]] uint32_t size(Retention retention) const {
    return lists_[static_cast<size_t>(retention)].size;
  }

 private:
  List& list(Retention retention) { return lists_[static_cast<size_t>(retention)]; }

  RecordPool<Connection> entries_;
  ConnectionIndex index_;
  base::TableMemory<Neighbours> links_;
  std::array<List, retentions> lists_;
};

}  // namespace headgate::flow
