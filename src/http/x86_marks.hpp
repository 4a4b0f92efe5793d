#pragma once

#include <immintrin.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#define HEADGATE_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define HEADGATE_AVX512 gnu::target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw")

// Bit masks of the bytes that matter to a scan: bit i stands for bytes[at + i]. No load leaves
// `bytes`, and `at` must lie within it. Only masks cross these functions' boundaries, so that the
// code which calls them needs no target of its own and is written once.
namespace headgate::http {

/// One vector and the byte before it.
constexpr size_t least_vector_bytes = 33;

struct LineMarks {
  uint64_t lf;
  uint64_t cr;
  uint64_t controls;  ///< Below 0x20. Past the end of the input, set or not.
};

struct TargetMarks {
  uint32_t ends;       ///< Space and DEL.
  uint32_t path_ends;  ///< Those, "?" and "#".
  uint32_t escapes;    ///< "%", and a dot or slash after a slash.
};

struct Avx2 {
  static constexpr size_t block_bytes = 64;

  [[HEADGATE_AVX2]] static LineMarks lines(std::string_view bytes, size_t at) {
    if (at + 64 <= bytes.size()) {
      return join(half_lines(&bytes[at], 0), half_lines(&bytes[at + 32], 0), 32);
    }
    const size_t last = bytes.size() - 32;
    if (at >= last) return half_lines(&bytes[last], at - last);
    return join(half_lines(&bytes[at], 0), half_lines(&bytes[last], 0), last - at);
  }

  /// For 32 bytes, as are those below. `at` is not zero.
  [[HEADGATE_AVX2]] static TargetMarks target(std::string_view bytes, size_t at) {
    const size_t from = std::min(at, bytes.size() - 32);
    const __m256i text = load(&bytes[from]);
    const __m256i ends = equal(text, ' ') | equal(text, '\x7f');
    const __m256i dots_or_slashes = equal(text | _mm256_set1_epi8(1), '/');
    const __m256i after_slashes = equal(load(&bytes[from - 1]), '/');
    return {mask(ends) >> (at - from),
            mask(ends | equal(text, '?') | equal(text, '#')) >> (at - from),
            mask(equal(text, '%') | (dots_or_slashes & after_slashes)) >> (at - from)};
  }

  /// Bytes that end a plain host name in lower case: the colon, capitals, brackets, white space
  /// and line ends, and some others that no such name has.
  [[HEADGATE_AVX2]] static uint32_t host_ends(std::string_view bytes, size_t at) {
    const size_t from = std::min(at, bytes.size() - 32);
    const __m256i text = load(&bytes[from]);
    const __m256i between = _mm256_cmpgt_epi8(text, _mm256_set1_epi8('9')) & below(text, '_');
    return mask(between | below(text, '-')) >> (at - from);
  }

 private:
  [[HEADGATE_AVX2]] static __m256i load(const char* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  [[HEADGATE_AVX2]] static __m256i equal(__m256i text, char c) {
    return _mm256_cmpeq_epi8(text, _mm256_set1_epi8(c));
  }
  [[HEADGATE_AVX2]] static __m256i below(__m256i text, char c) {  // Signed.
    return _mm256_cmpgt_epi8(_mm256_set1_epi8(c), text);
  }
  [[HEADGATE_AVX2]] static uint32_t mask(__m256i marks) { return _mm256_movemask_epi8(marks); }

  [[HEADGATE_AVX2]] static LineMarks half_lines(const char* from, size_t skipped) {
    const __m256i text = load(from);
    return {mask(equal(text, '\n')) >> skipped, mask(equal(text, '\r')) >> skipped,
            mask(equal(_mm256_subs_epu8(text, _mm256_set1_epi8(0x1f)), 0)) >> skipped};
  }
  static LineMarks join(const LineMarks& low, const LineMarks& high, size_t shift) {
    return {low.lf | high.lf << shift, low.cr | high.cr << shift,
            low.controls | high.controls << shift};
  }
};

/// Targets and host names are mostly short, so only lines gain from the wider vector.
struct Avx512 : Avx2 {
  [[HEADGATE_AVX512]] static LineMarks lines(std::string_view bytes, size_t at) {
    const size_t left = bytes.size() - at;
    const __m512i text = left >= 64 ? _mm512_loadu_si512(&bytes[at])
                                    : _mm512_maskz_loadu_epi8(_bzhi_u64(~0ULL, left), &bytes[at]);
    return {_mm512_cmpeq_epi8_mask(text, _mm512_set1_epi8('\n')),
            _mm512_cmpeq_epi8_mask(text, _mm512_set1_epi8('\r')),
            _mm512_cmplt_epu8_mask(text, _mm512_set1_epi8(' '))};
  }
};

}  // namespace headgate::http
