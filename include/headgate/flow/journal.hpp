#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "headgate/flow/pool.hpp"
#include "headgate/flow/sequence.hpp"

namespace headgate::flow {

/// Copies of stretches of TCP streams, each under its sequence numbers, in blocks from one pool.
/// A journal is the Index of its newest block, or none; its blocks form a ring, oldest next.
class Journals {
 public:
  static constexpr uint32_t block_bytes = 240;

  explicit Journals(uint32_t blocks) : blocks_(blocks, base::Paging::on_use) {}

  [[nodiscard]] bool has_room(size_t bytes) const {
    return bytes <= size_t{blocks_.available()} * block_bytes;
  }

  /// Adds bytes that lie past all others in the journal. There must be room.
  void append(Index& journal, Index owner, uint32_t seq, std::string_view bytes) {
    if (journal != none || bytes.size() > block_bytes) {
      append_blocks(journal, owner, seq, bytes);
      return;
    }
    journal = blocks_.take();
    fill(blocks_[journal], journal, owner, seq, bytes);
  }

  /// Frees the blocks that end at or before `seq`.
  void release_before(Index& journal, uint32_t seq) {
    while (journal != none && !after(blocks_[blocks_[journal].next].end(), seq)) pop(journal);
  }

  void clear(Index& journal) {
    while (journal != none) pop(journal);
  }

  /// Whether `bytes` at `seq` equal the journal's wherever it has any.
  [[nodiscard]] bool agrees(Index journal, uint32_t seq, std::string_view bytes) const;

  /// Copies what the journal has of `size` bytes at `seq` to their places in `out`.
  void copy(Index journal, uint32_t seq, uint32_t size, char* out) const;

  /// The owner of a block in use, by turns, so that the owner of many comes up often.
  Index next_owner();

  /// Of a journal with fewer than 65,536.
  [[nodiscard]] uint32_t blocks_in(Index journal) const {
    if (journal == none) return 0;
    const Block& newest = blocks_[journal];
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

  void pop(Index& journal) {
    const Index oldest = blocks_[journal].next;
    blocks_[journal].next = blocks_[oldest].next;
    blocks_[oldest].owner = none;
    blocks_.give_back(oldest);
    if (oldest == journal) journal = none;
  }

  void append_blocks(Index& journal, Index owner, uint32_t seq, std::string_view bytes);

  /// Calls visit(offset in the range, the journal's bytes there) for each overlap with a range.
  template <class Visit>
  void for_overlaps(Index journal, uint32_t seq, uint32_t size, Visit visit) const;

  Pool<Block> blocks_;
  Index hand_ = none;
};

}  // namespace headgate::flow
