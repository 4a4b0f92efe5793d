#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace headgate::policy {

/// Maps ids that are hashes, and never zero, to values. It is filled once and then only read.
template <class Id, class Value>
class IdTable {
 public:
  explicit IdTable(size_t capacity = 0)
      : slots_(std::bit_ceil(2 * capacity + 1)), mask_(slots_.size() - 1) {}

  /// False if the id is there already.
  bool add(Id id, Value value) {
    Slot& slot = slots_[place_of(id)];
    if (slot.id != 0) return false;
    slot = {id, value};
    return true;
  }

  [[nodiscard]] const Value* find(Id id) const {
    const Slot& slot = slots_[place_of(id)];
    return slot.id != 0 ? &slot.value : nullptr;
  }

 private:
  struct Slot {
    Id id = 0;
    Value value{};
  };

  [[nodiscard]] size_t place_of(Id id) const {
    size_t at = id >> 1 & mask_;  // Some ids always have their lowest bit set.
    while (slots_[at].id != id && slots_[at].id != 0) at = (at + 1) & mask_;
    return at;
  }

  std::vector<Slot> slots_;
  size_t mask_;
};

}  // namespace headgate::policy
