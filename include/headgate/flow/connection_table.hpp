#pragma once

#include <array>
#include <cstdint>

#include "headgate/base/hash.hpp"
#include "headgate/flow/connection.hpp"
#include "headgate/flow/list.hpp"
#include "headgate/flow/pool.hpp"

namespace headgate::flow {

/// One worker's connections: entries that never move, an index by id that is at most half full,
/// and a list for each Standing. An entry costs 92 bytes.
///
/// A connection is known by its 64-bit id alone. With a million entries, one new connection in
/// 2 × 10^13 is mistaken for another.
class ConnectionTable {
 public:
  explicit ConnectionTable(uint32_t entries);

  // A look-up in three steps, each of which fetches what the next one reads.
  void prefetch_index(uint64_t id) const { __builtin_prefetch(&slots_[home(tag_of(id))]); }
  [[nodiscard]] Index guess(uint64_t id) const {
    const uint32_t tag = tag_of(id);
    size_t at = home(tag);
    while (slots_[at].tag != tag && slots_[at].entry != none) at = next(at);
    __builtin_prefetch(&entries_[slots_[at].entry], 1);
    return slots_[at].entry;
  }
  Connection* find(uint64_t id, Index guessed) {
    return entries_[guessed].id == id ? &entries_[guessed] : find(id);
  }

  Connection* find(uint64_t id) {
    for (size_t at = home(tag_of(id)); slots_[at].entry != none; at = next(at)) {
      const Slot slot = slots_[at];
      if (slot.tag == tag_of(id) && entries_[slot.entry].id == id) return &entries_[slot.entry];
    }
    return nullptr;
  }

  /// A blank entry. The id must be absent and not zero, and the table not full.
  Connection& insert(uint64_t id, Standing standing) {
    const Index index = entries_.take();
    size_t at = home(tag_of(id));
    while (slots_[at].entry != none) at = next(at);
    slots_[at] = {tag_of(id), index};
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
  struct Slot {
    uint32_t tag;
    Index entry;
  };

  static uint32_t tag_of(uint64_t id) { return id >> 32; }
  [[nodiscard]] size_t home(uint32_t tag) const { return tag * slots_.size() >> 32; }
  [[nodiscard]] size_t next(size_t at) const { return at + 1 == slots_.size() ? 0 : at + 1; }
  List& list(Standing standing) { return lists_[static_cast<size_t>(standing)]; }

  Pool<Connection> entries_;
  base::TableMemory<Slot> slots_;
  base::TableMemory<Link> links_;
  std::array<List, standings> lists_;
};

}  // namespace headgate::flow
