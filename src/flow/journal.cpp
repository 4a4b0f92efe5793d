#include "headgate/flow/journal.hpp"

#include <algorithm>

namespace headgate::flow {

void Journals::append_blocks(Index& journal, Index owner, uint32_t seq, std::string_view bytes) {
  if (journal != none && blocks_[journal].end() == seq) {
    Block& newest = blocks_[journal];
    const size_t added = bytes.copy(newest.bytes.data() + newest.size, block_bytes - newest.size);
    newest.size += added;
    seq += added;
    bytes.remove_prefix(added);
  }
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, block_bytes);
    const Index added = blocks_.take();
    fill(blocks_[added], journal == none ? added : blocks_[journal].next, owner, seq, piece);
    if (journal != none) {
      blocks_[added].serial = blocks_[journal].serial + 1;
      blocks_[journal].next = added;
    }
    journal = added;
    seq += piece.size();
    bytes.remove_prefix(piece.size());
  }
}

template <class Visit>
void Journals::for_overlaps(Index journal, uint32_t seq, uint32_t size, Visit visit) const {
  if (journal == none) return;
  Index at = journal;
  do {
    at = blocks_[at].next;
    const Block& block = blocks_[at];
    const int64_t offset = static_cast<int32_t>(block.seq - seq);
    const int64_t from = std::max<int64_t>(offset, 0);
    const int64_t to = std::min<int64_t>(offset + block.size, size);
    if (from < to) visit(from, std::string_view(block.bytes.data() + (from - offset), to - from));
  } while (at != journal);
}

bool Journals::agrees(Index journal, uint32_t seq, std::string_view bytes) const {
  bool same = true;
  for_overlaps(journal, seq, bytes.size(), [&](size_t offset, std::string_view kept) {
    same = same && bytes.substr(offset, kept.size()) == kept;
  });
  return same;
}

void Journals::copy(Index journal, uint32_t seq, uint32_t size, char* out) const {
  for_overlaps(journal, seq, size,
               [&](size_t offset, std::string_view kept) { kept.copy(out + offset, kept.size()); });
}

Index Journals::next_owner() {
  assert(blocks_.used() > 0);
  do {
    hand_ = hand_ % blocks_.high_water() + 1;
  } while (blocks_[hand_].owner == none);
  return blocks_[hand_].owner;
}

}  // namespace headgate::flow
