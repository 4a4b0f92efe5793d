#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "headgate/flow/record_pool.hpp"
#include "headgate/flow/sequence.hpp"
#include "headgate/flow/snapshot.hpp"

namespace headgate::flow {

/// Copies of stretches of TCP streams, each under its sequence numbers, in blocks from one pool.
/// A chain is the Index of its newest block, or no_index; its blocks form a ring, oldest next.
class RetransmitStore {
 public:
  static constexpr uint32_t block_bytes = 240;

  explicit RetransmitStore(uint32_t blocks) : blocks_(blocks, base::Paging::on_use) {}

  [[nodiscard]] bool has_room(size_t bytes) const {
    return bytes <= size_t{blocks_.available()} * block_bytes;
  }

  /// Adds bytes that lie past all others in the chain. There must be room.
  void append(Index& chain, Index owner, uint32_t seq, std::string_view bytes) {
    if (chain != no_index || bytes.size() > block_bytes) {
      append_blocks(chain, owner, seq, bytes);
      return;
    }
    chain = blocks_.take();
    fill(blocks_[chain], chain, owner, seq, bytes);
  }

  /// Frees the blocks that end at or before `seq`.
  void release_before(Index& chain, uint32_t seq) {
    while (chain != no_index && !after(blocks_[blocks_[chain].next].end(), seq)) pop(chain);
  }

  void clear(Index& chain) {
    while (chain != no_index) pop(chain);
  }

  /// Whether `bytes` at `seq` equal the chain's wherever it has any.
  [[nodiscard]] bool agrees(Index chain, uint32_t seq, std::string_view bytes) const;

  /// Copies what the chain has of `size` bytes at `seq` to their places in `out`.
  void copy(Index chain, uint32_t seq, uint32_t size, char* out) const;

  void save(Index chain, SnapshotWriter& out) const;
  /// Into an empty chain. False if there was no room for all of it.
  bool load(Index& chain, Index owner, SnapshotReader& in);

  /// The owner of a block in use, by turns, so that the owner of many comes up often.
  Index next_owner();

  /// Of a chain with fewer than 65,536.
  [[nodiscard]] uint32_t blocks_in(Index chain) const {
    if (chain == no_index) return 0;
    const Block& newest = blocks_[chain];
    return static_cast<uint16_t>(newest.serial - blocks_[newest.next].serial) + 1U;
  }
  [[nodiscard]] uint32_t blocks_used() const { return blocks_.used(); }
  [[nodiscard]] uint32_t blocks_available() const { return blocks_.available(); }

 private:
  struct alignas(64) Block {
    Index next;
    Index owner;
    uint32_t seq;
    uint16_t size;
    uint16_t serial;  // One more than that of the block before it.
    std::array<char, block_bytes> bytes;

    [[nodiscard]] uint32_t end() const { return seq + size; }
  };

  static void fill(Block& block, Index next, Index owner, uint32_t seq, std::string_view bytes) {
    block.next = next;
    block.owner = owner;
    block.seq = seq;
    block.size = bytes.size();
    // Not memcpy: GCC expands one of bounded size into a string instruction, which starts slowly.
    std::memmove(block.bytes.data(), bytes.data(), bytes.size());
  }

  void pop(Index& chain) {
    const Index oldest = blocks_[chain].next;
    blocks_[chain].next = blocks_[oldest].next;
    blocks_[oldest].owner = no_index;
    blocks_.give_back(oldest);
    if (oldest == chain) chain = no_index;
  }

  void append_blocks(Index& chain, Index owner, uint32_t seq, std::string_view bytes);

  /// Calls visit(offset in the range, the chain's bytes there) for each overlap with a range.
  template <class Visit>
  void for_overlaps(Index chain, uint32_t seq, uint32_t size, Visit visit) const;

  RecordPool<Block> blocks_;
  Index hand_ = no_index;
};

}  // namespace headgate::flow
