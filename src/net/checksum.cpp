#include "headgate/net/checksum.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include <array>

namespace headgate::net::detail {

uint64_t portable_sum(const uint8_t* bytes, size_t size) {
  uint64_t total = 0;
  size_t at = 0;
  for (; at + 4 <= size; at += 4) total += base::load<uint32_t>(bytes + at);
  if (size & 2) total += base::load<uint16_t>(bytes + at);
  if (size & 1) total += bytes[size - 1];
  return total;
}

#if defined(__x86_64__)
namespace {

/// From offset n on, a mask that keeps the last n of 32 bytes.
constexpr auto tail_masks = [] {
  std::array<uint8_t, 64> masks{};
  for (size_t i = 32; i < 64; ++i) masks[i] = 0xff;
  return masks;
}();

[[gnu::target("avx2")]] __m256i load_vector(const uint8_t* at) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
}

[[gnu::target("avx2")]] uint64_t avx2_sum(const uint8_t* bytes, size_t size) {
  if (size < 32) return portable_sum(bytes, size);
  // The tail is read as the last whole vector, at an even offset so that byte pairs stay pairs.
  const size_t even = size & ~size_t{1};
  __m256i whole = load_vector(bytes + even - 32) & load_vector(tail_masks.data() + even % 32);
  __m256i highs = _mm256_srli_epi64(whole, 32);
  for (size_t at = 0; at + 32 <= even; at += 32) {
    const __m256i words = load_vector(bytes + at);
    whole = _mm256_add_epi64(whole, words);
    highs = _mm256_add_epi64(highs, _mm256_srli_epi64(words, 32));
  }
  // `whole` has wrapped, but less the high halves it is the sum of the low ones.
  const __m256i lows = _mm256_sub_epi64(whole, _mm256_slli_epi64(highs, 32));
  const __m256i four = _mm256_add_epi64(lows, highs);
  const __m128i two =
      _mm_add_epi64(_mm256_castsi256_si128(four), _mm256_extracti128_si256(four, 1));
  return _mm_cvtsi128_si64(two) + _mm_extract_epi64(two, 1) + (size & 1) * bytes[size - 1];
}

SumFunction choose_sum() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") ? avx2_sum : portable_sum;
}

}  // namespace

const SumFunction best_sum = choose_sum();
#else
const SumFunction best_sum = portable_sum;
#endif

}  // namespace headgate::net::detail
