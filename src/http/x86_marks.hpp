#pragma once

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#define HEADGATE_AVX2 gnu::target("avx2,bmi,bmi2,popcnt")
#define HEADGATE_AVX512 gnu::target("avx2,bmi,bmi2,popcnt,avx512f,avx512bw")

// Bit masks of the bytes that matter to a scan: bit i stands for bytes[at + i]. No load leaves
// `bytes`, within which `at` must lie, and not at its first byte. Only masks cross these functions'
// boundaries, so that the code which calls them needs no target of its own and is written once.
namespace headgate::http {

/// One vector and the byte before it.
constexpr size_t least_vector_bytes = 33;

struct LineMarks {
  uint64_t ends;      ///< LF after CR.
  uint64_t controls;  ///< Below 0x20. Past the end of the input, set or not.
};

struct TargetMarks {
  uint32_t ends;   ///< Space and DEL.
  uint32_t signs;  ///< Space, "?", "#", "%", and a dot or slash after a slash.
};

/// A vector of one byte, as a memory operand. If it were const, GCC would build it anew in three
/// instructions on every call.
template <char Byte>
alignas(32) inline constinit std::array<char, 32> repeated = [] {
  std::array<char, 32> all{};
  all.fill(Byte);
  return all;
}();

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

  /// Starts of lines with C, T, CR or LF, and of a few others. For 32 bytes, as are those below.
  [[HEADGATE_AVX2]] static uint32_t framing_lines(std::string_view bytes, size_t at) {
    const size_t from = std::min(at, bytes.size() - 32);
    const __m128i initials =
        _mm_setr_epi8(0, 0, 0, 'c', 't', 0, 0, 0, 0, 0, '\n' | ' ', 0, 0, '\r' | ' ', 0, 0);
    const __m256i is_initial = among(initials, load(&bytes[from]) | all<' '>());
    return mask(is_initial & equal<'\n'>(load(&bytes[from - 1]))) >> (at - from);
  }

  [[HEADGATE_AVX2]] static TargetMarks target(std::string_view bytes, size_t at) {
    const size_t from = std::min(at, bytes.size() - 32);
    const __m256i text = load(&bytes[from]);
    const __m256i is_sign =
        among(_mm_setr_epi8(' ', 0, 0, '#', 0, '%', 0, 0, 0, 0, 0, 0, 0, 0, 0, '?'), text);
    const __m256i is_dot_or_slash = equal<'/'>(text | all<1>());
    const __m256i follows_slash = equal<'/'>(load(&bytes[from - 1]));
    return {mask(equal<' '>(text) | equal<'\x7f'>(text)) >> (at - from),
            mask(is_sign | (is_dot_or_slash & follows_slash)) >> (at - from)};
  }

  /// Bytes that end a plain host name in lower case: the colon, capitals, brackets, white space
  /// and line ends, and some others that no such name has.
  [[HEADGATE_AVX2]] static uint32_t host_ends(std::string_view bytes, size_t at) {
    const size_t from = std::min(at, bytes.size() - 32);
    const __m256i text = load(&bytes[from]);
    return mask(below<'-'>(text) | (below<'_'>(text) & ~below<':'>(text))) >> (at - from);
  }

 private:
  [[HEADGATE_AVX2]] static __m256i load(const char* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  template <char Byte>
  [[HEADGATE_AVX2]] static __m256i all() {
    return load(repeated<Byte>.data());
  }
  template <char Byte>
  [[HEADGATE_AVX2]] static __m256i equal(__m256i text) {
    return _mm256_cmpeq_epi8(text, all<Byte>());
  }
  template <char Byte>
  [[HEADGATE_AVX2]] static __m256i below(__m256i text) {  // Signed.
    return _mm256_cmpgt_epi8(all<Byte>(), text);
  }
  /// Each member of `set` stands at the place of its low four bits.
  [[HEADGATE_AVX2]] static __m256i among(__m128i set, __m256i text) {
    return _mm256_cmpeq_epi8(text, _mm256_shuffle_epi8(_mm256_set_m128i(set, set), text));
  }
  [[HEADGATE_AVX2]] static uint32_t mask(__m256i marks) { return _mm256_movemask_epi8(marks); }

  [[HEADGATE_AVX2]] static LineMarks half_lines(const char* from, size_t skipped) {
    const __m256i text = load(from);
    return {mask(equal<'\n'>(text) & equal<'\r'>(load(from - 1))) >> skipped,
            mask(_mm256_cmpeq_epi8(text, text & all<0x1f>())) >> skipped};
  }
  static LineMarks join(const LineMarks& low, const LineMarks& high, size_t shift) {
    return {low.ends | high.ends << shift, low.controls | high.controls << shift};
  }
};

/// Targets and host names are mostly short, so only lines gain from the wider vector.
struct Avx512 : Avx2 {
  [[HEADGATE_AVX512]] static LineMarks lines(std::string_view bytes, size_t at) {
    const char* from = &bytes[at];
    if (at + 64 <= bytes.size()) {
      return lines_of(_mm512_loadu_si512(from), _mm512_loadu_si512(from - 1));
    }
    const __mmask64 left = _bzhi_u64(~0ULL, bytes.size() - at);
    return lines_of(_mm512_maskz_loadu_epi8(left, from), _mm512_maskz_loadu_epi8(left, from - 1));
  }

 private:
  [[HEADGATE_AVX512]] static LineMarks lines_of(__m512i text, __m512i before) {
    const __mmask64 follows_cr = _mm512_cmpeq_epi8_mask(before, _mm512_set1_epi8('\r'));
    return {_mm512_mask_cmpeq_epi8_mask(follows_cr, text, _mm512_set1_epi8('\n')),
            _mm512_cmplt_epu8_mask(text, _mm512_set1_epi8(' '))};
  }
};

}  // namespace headgate::http
