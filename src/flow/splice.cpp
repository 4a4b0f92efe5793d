#include "headgate/flow/splice.hpp"

#include <algorithm>

#include "headgate/flow/sequence.hpp"

namespace headgate::flow {

void Edits::pop_front() {
  std::copy(edits_.begin() + 1, edits_.begin() + size_, edits_.begin());
  --size_;
}

uint32_t Splice::seq_to_client(uint32_t seq) const {
  uint32_t inserted = shift_.inserted;
  for (const Edit& insertion : insertions_) {
    if (after(insertion.at, seq)) break;
    inserted += insertion.size;
  }
  return seq + inserted;
}

uint32_t Splice::seq_to_server(uint32_t seq) const {
  uint32_t removed = shift_.cut;
  for (const Edit& cut : cuts_) {
    if (!after(seq, cut.at)) break;
    removed += std::min<uint32_t>(seq - cut.at, cut.size);
  }
  return seq - removed;
}

uint32_t Splice::ack_to_server(uint32_t ack) const {
  uint32_t inserted = shift_.inserted;
  for (const Edit& insertion : insertions_) {
    const uint32_t start = insertion.at + inserted;
    if (!after(ack, start)) break;
    inserted += std::min<uint32_t>(ack - start, insertion.size);
  }
  return ack - inserted;
}

uint32_t Splice::ack_to_client(uint32_t ack) const {
  uint32_t removed = shift_.cut;
  for (const Edit& cut : cuts_) {
    if (before(ack, cut.at - removed)) break;
    removed += cut.size;
  }
  return ack + removed;
}

uint32_t Splice::sack_left_to_server(uint32_t left) const {
  const uint32_t mapped = ack_to_server(left);
  return ack_to_server(left - 1) == mapped ? mapped + 1 : mapped;
}

uint32_t Splice::start_of(const Edit& insertion) const {
  uint32_t inserted = shift_.inserted;
  for (const Edit* edit = insertions_.data(); edit != &insertion; ++edit) inserted += edit->size;
  return insertion.at + inserted;
}

void add_cut(Edits& cuts, uint32_t at, uint32_t size) {
  if (!cuts.empty() && cuts.back().at + cuts.back().size == at) {
    cuts.back().size += size;
  } else {
    cuts.push_back({at, size, false});
  }
}

void settle_insertions(Edits& insertions, uint32_t& inserted, uint32_t ack_from_client) {
  while (!insertions.empty()) {
    const Edit first = insertions.all().front();
    if (before(ack_from_client, first.at + inserted + first.size)) break;
    inserted += first.size;
    insertions.pop_front();
  }
}

void settle_cuts(Edits& cuts, uint32_t& cut, uint32_t ack_to_client) {
  while (!cuts.empty()) {
    const Edit first = cuts.all().front();
    if (before(ack_to_client, first.at + first.size)) break;
    cut += first.size;
    cuts.pop_front();
  }
}

}  // namespace headgate::flow
