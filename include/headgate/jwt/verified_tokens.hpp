#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "headgate/base/bytes.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/jwt/token_queue.hpp"

namespace headgate::jwt {

/// What is kept of a token with a good signature. Its claims follow it in memory.
struct VerifiedToken {
  uint64_t id;
  uint32_t key_serial;
  uint32_t not_before;
  uint32_t expires;
  uint32_t claim_bytes;

  /// By its place among the wanted claims. Empty if the token lacks it.
  [[nodiscard]] std::string_view claim(unsigned index) const {
    const char* at = reinterpret_cast<const char*>(this + 1);
    for (; index > 0; --index) at += 2 + base::load<uint16_t>(at);
    return {at + 2, base::load<uint16_t>(at)};
  }
};

/// Verified tokens by the keyed hash of their whole text. They are written one after another round
/// a ring, so the oldest makes room, and has to be verified again if it is still in use.
class VerifiedTokens {
 public:
  /// Holds about `capacity` tokens whose claims take 40 bytes or so.
  explicit VerifiedTokens(size_t capacity);

  /// The result lasts until the next add().
  [[nodiscard]] const VerifiedToken* find(uint64_t id) const {
    for (const Place& place : line_of(id)) {
      if (place.tag == tag_of(id) && at(place).id == id) return &at(place);
    }
    return nullptr;
  }
  void add(const TokenCheck& answer);

  // A burst calls the first for all of its tokens, and then the second.
  void prefetch_place(uint64_t id) const {
    __builtin_prefetch(&line_of(id));
    asm volatile("");  // Or GCC deems the function pure and drops the call.
  }
  void prefetch_token(uint64_t id) const {
    for (const Place& place : line_of(id)) {
      if (place.tag != tag_of(id)) continue;
      __builtin_prefetch(&at(place));
      __builtin_prefetch(&at(place) + 2);
      asm volatile("");
      return;
    }
  }

 private:
  /// It is out of date once the ring has overwritten the token, whose id then differs.
  struct Place {
    uint32_t tag;
    uint32_t word;
  };
  using Line = std::array<Place, 8>;

  static uint32_t tag_of(uint64_t id) { return static_cast<uint32_t>(id) | 1; }
  [[nodiscard]] Line& line_of(uint64_t id) const {
    return lines_.data()[base::reduce(id, lines_.size())];
  }
  [[nodiscard]] const VerifiedToken& at(Place place) const {
    return *reinterpret_cast<const VerifiedToken*>(&ring_[place.word]);
  }

  base::TableMemory<Line> lines_;
  base::TableMemory<uint64_t> ring_;
  size_t next_word_ = 0;
};

}  // namespace headgate::jwt
