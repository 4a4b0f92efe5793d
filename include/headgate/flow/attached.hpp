#pragma once

#include <new>

#include "headgate/flow/connection_table.hpp"

namespace headgate::flow {

/// One kind of record that only some connections have. There is room for every connection to have
/// one, so it never runs out, but only the records in use take memory.
template <class Record, Attachment Kind>
class Attached {
 public:
  explicit Attached(const ConnectionTable& table)
      : table_(table),
        records_(table.capacity(), base::Paging::on_use),
        places_(table.capacity() + size_t{1}, base::Paging::on_use) {}

  // The connection must have one.
  Record& operator[](const Connection& c) { return records_[places_[table_.index_of(c)]]; }
  const Record& operator[](const Connection& c) const {
    return records_[places_[table_.index_of(c)]];
  }
  void detach(Connection& c) {
    c.attached &= ~Kind;
    records_.give_back(places_[table_.index_of(c)]);
  }

  Record* find(const Connection& c) { return c.has(Kind) ? &(*this)[c] : nullptr; }
  [[nodiscard]] const Record* find(const Connection& c) const {
    return c.has(Kind) ? &(*this)[c] : nullptr;
  }

  /// Makes one if the connection has none. Only members with an initialiser are set.
  Record& attach(Connection& c) {
    if (c.has(Kind)) return (*this)[c];
    c.attached |= Kind;
    return *new (&records_[places_[table_.index_of(c)] = records_.take()]) Record;
  }

  [[nodiscard]] uint32_t size() const { return records_.used(); }

 private:
  const ConnectionTable& table_;
  RecordPool<Record> records_;
  base::TableMemory<Index> places_;
};

}  // namespace headgate::flow
