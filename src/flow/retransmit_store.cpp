#include "headgate/flow/retransmit_store.hpp"

#include <algorithm>

namespace headgate::flow {

void RetransmitStore::append_blocks(Index& chain, Index owner, uint32_t seq,
                                    std::string_view bytes) {
  if (chain != no_index && blocks_[chain].end() == seq) {
    Block& newest = blocks_[chain];
    const size_t added = bytes.copy(newest.bytes.data() + newest.size, block_bytes - newest.size);
    newest.size += added;
    seq += added;
    bytes.remove_prefix(added);
  }
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, block_bytes);
    const Index added = blocks_.take();
    fill(blocks_[added], chain == no_index ? added : blocks_[chain].next, owner, seq, piece);
    if (chain != no_index) {
      blocks_[added].serial = blocks_[chain].serial + 1;
      blocks_[chain].next = added;
    }
    chain = added;
    seq += piece.size();
    bytes.remove_prefix(piece.size());
  }
}

template <class Visit>
void RetransmitStore::for_overlaps(Index chain, uint32_t seq, uint32_t size, Visit visit) const {
  if (chain == no_index) return;
  Index at = chain;
  do {
    at = blocks_[at].next;
    const Block& block = blocks_[at];
    const int64_t offset = static_cast<int32_t>(block.seq - seq);
    const int64_t from = std::max<int64_t>(offset, 0);
    const int64_t to = std::min<int64_t>(offset + block.size, size);
    if (from < to) visit(from, std::string_view(block.bytes.data() + (from - offset), to - from));
  } while (at != chain);
}

bool RetransmitStore::agrees(Index chain, uint32_t seq, std::string_view bytes) const {
  bool same = true;
  for_overlaps(chain, seq, bytes.size(), [&](size_t offset, std::string_view kept) {
    same = same && bytes.substr(offset, kept.size()) == kept;
  });
  return same;
}

void RetransmitStore::copy(Index chain, uint32_t seq, uint32_t size, char* out) const {
  for_overlaps(chain, seq, size,
               [&](size_t offset, std::string_view kept) { kept.copy(out + offset, kept.size()); });
}

void RetransmitStore::save(Index chain, SnapshotWriter& out) const {
  for (Index at = chain, left = blocks_in(chain); left > 0; --left) {
    const Block& block = blocks_[at = blocks_[at].next];
    out.put(block.size);
    out.put(block.seq);
    out.put_text({block.bytes.data(), block.size});
  }
  out.put(uint16_t{0});
}

bool RetransmitStore::load(Index& chain, Index owner, SnapshotReader& in) {
  while (const auto size = in.take<uint16_t>()) {
    const auto seq = in.take<uint32_t>();
    if (!has_room(size)) return false;
    append(chain, owner, seq, in.take_text(size));
  }
  return true;
}

Index RetransmitStore::next_owner() {
  assert(blocks_.used() > 0);
  do {
    hand_ = hand_ % blocks_.high_water() + 1;
  } while (blocks_[hand_].owner == no_index);
  return blocks_[hand_].owner;
}

}  // namespace headgate::flow
