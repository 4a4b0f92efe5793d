#pragma once

#include <array>
#include <cstdint>

#include "headgate/flow/connection.hpp"
#include "headgate/flow/connection_index.hpp"
#include "headgate/flow/list.hpp"
#include "headgate/flow/pool.hpp"

namespace headgate::flow {

/// One worker's connections: entries that never move, an index by id, and a list for each Standing.
/// An entry costs 92 bytes.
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
    return found == none ? nullptr : &entries_[found];
  }

  /// A blank entry. The id must be absent and not zero, and the table not full.
  Connection& insert(uint64_t id, Standing standing) {
    const Index index = entries_.take();
    index_.insert(id, index);
    list(standing).push_back(links_.data(), index);
    Connection& connection = entries_[index];
    connection = {};
    connection.id = id;
    connection.standing = standing;
    return connection;
  }

  void erase(Connection& connection);

  /// Puts it at the back of a list, which may be its own.
  void move(Connection& connection, Standing standing) {
    const Index index = index_of(connection);
    list(connection.standing).remove(links_.data(), index);
    list(standing).push_back(links_.data(), index);
    connection.standing = standing;
  }

  Connection* oldest(Standing standing) {
    const Index front = list(standing).front;
    return front == none ? nullptr : &entries_[front];
  }
  /// Ahead of erasing that many from the front of a list.
  void prefetch_oldest(Standing standing, uint32_t count) const;

  Connection& operator[](Index index) { return entries_[index]; }
  [[nodiscard]] Index index_of(const Connection& entry) const { return entries_.index_of(entry); }
  [[nodiscard]] Index high_water() const { return entries_.high_water(); }
  [[nodiscard]] bool full() const { return entries_.available() == 0; }
  [[nodiscard]] uint32_t size() const { return entries_.used(); }
  [[nodiscard]] uint32_t size(Standing standing) const {
    return lists_[static_cast<size_t>(standing)].size;
  }

 private:
  List& list(Standing standing) { return lists_[static_cast<size_t>(standing)]; }

  Pool<Connection> entries_;
  ConnectionIndex index_;
  base::TableMemory<Link> links_;
  std::array<List, standings> lists_;
};

}  // namespace headgate::flow
