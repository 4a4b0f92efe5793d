#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "headgate/base/bytes.hpp"

namespace headgate::base {

/// The two halves of a full product, folded together.
inline uint64_t fold_multiply(uint64_t a, uint64_t b) {
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

/// Maps a hash evenly onto 0..size-1, by its high bits.
inline uint64_t reduce(uint64_t hash, uint64_t size) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(hash) * size >> 64);
}

/// The tables' hash. Both factors of every product are masked by a secret, so a client that does
/// not know the secret cannot aim at a slot. Its values never leave the process.
class Hasher {
 public:
  /// For tests and replay, which must be repeatable.
  explicit Hasher(uint64_t seed);
  static Hasher with_random_secret();

  /// `state` chains calls, or sets one family of keys apart from another.
  [[nodiscard]] uint64_t words(uint64_t a, uint64_t b, uint64_t state = 0) const {
    return fold_multiply(absorb(a, b) ^ secret_[2], state ^ secret_[3]);
  }

  [[nodiscard]] uint64_t text(std::string_view bytes, uint64_t state = 0) const {
    const char* at = bytes.data();
    size_t left = bytes.size();
    for (; left > 16; at += 16, left -= 16) {
      state = words(load<uint64_t>(at), load<uint64_t>(at + 8), state);
    }
    uint64_t a = 0;
    uint64_t b = 0;
    if (left >= 8) {
      a = load<uint64_t>(at);
      b = load<uint64_t>(at + left - 8);
    } else if (left >= 4) {
      a = load<uint32_t>(at);
      b = load<uint32_t>(at + left - 4);
    } else if (left > 0) {
      a = load<uint8_t>(at) | load<uint8_t>(at + left / 2) << 8 |
          load<uint8_t>(at + left - 1) << 16;
    }
    return fold_multiply(absorb(a, b) ^ (secret_[2] + bytes.size()), state ^ secret_[3]);
  }

 private:
  [[nodiscard]] uint64_t absorb(uint64_t a, uint64_t b) const {
    return fold_multiply(a ^ secret_[0], b ^ secret_[1]);
  }

  std::array<uint64_t, 4> secret_{};
};

}  // namespace headgate::base
