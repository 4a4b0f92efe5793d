#pragma once

#include <array>
#include <cstddef>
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

/// The tables' keyed hash. It is all that identifies a key or a connection, so a client that does
/// not know the secret must be unable to make two collide or to aim at a slot.
///
/// The input is compressed to 128 bits with NH, the universal hash of UMAC, here on 64-bit words:
/// two inputs collide under at most one key in 2^64. The result is encrypted with AES-128, so
/// nothing about the NH key can be learned from a hash.
class Hasher {
 public:
  using Secret = std::array<uint8_t, 16>;
  /// Throws base::Failure.
  static Secret random_secret();

  // Making one takes about a microsecond.
  explicit Hasher(const Secret& secret);
  explicit Hasher(uint64_t seed);  ///< For tests and replay, which must be repeatable.
  static Hasher with_random_secret() { return Hasher(random_secret()); }

  [[nodiscard]] const Secret& secret() const { return secret_; }

  /// `state` chains calls, or sets one family of keys apart from another.
  [[nodiscard]] uint64_t words(uint64_t a, uint64_t b, uint64_t state = 0) const {
    return encrypt((state == 0 ? words_lead_ : nh(0, state, not_a_text)) + nh(2, a, b));
  }

  [[nodiscard]] uint64_t text(std::string_view bytes, uint64_t state = 0) const {
    const char* at = bytes.data();
    const size_t size = bytes.size();
    if (size > 16) return long_text(bytes, state);
    uint64_t a = 0;
    uint64_t b = 0;
    if (size >= 8) {
      a = load<uint64_t>(at);
      b = load<uint64_t>(at + size - 8);
    } else if (size >= 4) {
      a = load<uint32_t>(at);
      b = load<uint32_t>(at + size - 4);
    } else if (size > 0) {
      a = load<uint8_t>(at) | load<uint8_t>(at + size / 2) << 8 |
          load<uint8_t>(at + size - 1) << 16;
    }
    return encrypt(nh(0, state, size) + nh(2, a, b));
  }

  /// The low half of a block's AES encryption, with the CPU's instructions or else by Nettle.
  [[nodiscard]] uint64_t encrypt(__uint128_t block) const;
  [[nodiscard]] uint64_t encrypt_by_library(__uint128_t block) const;

 private:
  /// A longer text is hashed a chunk at a time, and each hash is the next chunk's state.
  static constexpr size_t chunk_bytes = 256;
  static constexpr uint64_t not_a_text = ~0ULL;  // In place of a length.
  static const bool cpu_has_aes;

  [[nodiscard]] __uint128_t nh(size_t word, uint64_t a, uint64_t b) const {
    return static_cast<__uint128_t>(a + nh_key_[word]) * (b + nh_key_[word + 1]);
  }
  [[nodiscard]] uint64_t long_text(std::string_view bytes, uint64_t state) const;

  alignas(16) std::array<uint32_t, 44> round_keys_{};
  std::array<uint64_t, 2 + chunk_bytes / 8> nh_key_{};
  __uint128_t words_lead_ = 0;  // nh(0, 0, not_a_text).
  Secret secret_;
};

inline uint64_t Hasher::encrypt(__uint128_t block) const {
#ifdef __x86_64__
  // Intrinsics could be inlined only into callers that are compiled for AES-NI themselves.
  if (cpu_has_aes) [[likely]] {
    using Halves = uint64_t __attribute__((vector_size(16)));
    Halves halves{static_cast<uint64_t>(block), static_cast<uint64_t>(block >> 64)};
    asm("pxor (%1), %0\n aesenc 16(%1), %0\n aesenc 32(%1), %0\n aesenc 48(%1), %0\n"
        "aesenc 64(%1), %0\n aesenc 80(%1), %0\n aesenc 96(%1), %0\n aesenc 112(%1), %0\n"
        "aesenc 128(%1), %0\n aesenc 144(%1), %0\n aesenclast 160(%1), %0"
        : "+x"(halves)
        : "r"(round_keys_.data()), "m"(round_keys_));
    return halves[0];
  }
#endif
  return encrypt_by_library(block);
}

}  // namespace headgate::base
