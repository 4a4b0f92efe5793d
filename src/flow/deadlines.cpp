#include "headgate/flow/deadlines.hpp"

namespace headgate::flow {

void Deadlines::set(Index record, base::Instant when) {
  const uint32_t place = places_[record];
  if (when != base::never) {
    sift(place == 0 ? ++size_ : place, {when, record});
  } else if (place != 0) {
    places_[record] = 0;
    const Entry last = heap_[size_--];
    if (place <= size_) sift(place, last);
  }
}

void Deadlines::sift(uint32_t place, Entry entry) {
  for (; place > 1 && entry.when < heap_[place / 2].when; place /= 2) put(place, heap_[place / 2]);
  for (uint32_t child = 2 * place; child <= size_; place = child, child *= 2) {
    if (child < size_ && heap_[child + 1].when < heap_[child].when) ++child;
    if (entry.when <= heap_[child].when) break;
    put(place, heap_[child]);
  }
  put(place, entry);
}

void Deadlines::put(uint32_t place, Entry entry) {
  heap_[place] = entry;
  places_[entry.record] = place;
}

}  // namespace headgate::flow
