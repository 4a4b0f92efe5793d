#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

/// A field name, prepared so that a line is compared with it eight bytes at a time. An
/// underscore in it also stands for a dash, as in nginx's $http_api_key and in CGI.
class FieldName {
 public:
  explicit FieldName(std::string_view name);  ///< In any letter case. May allocate.

  [[nodiscard]] std::string_view text() const { return lower_; }  ///< In lower case.

  /// Whether a field line of a scanned request, with its line end, has this name. It may read up
  /// to eight bytes before the line, where there is always a request line.
  [[nodiscard]] bool names(std::string_view line) const {
    const size_t size = lower_.size();
    if (line.size() <= size) return false;
    const char* after = line.data() + size;
    if (((base::load<uint64_t>(after - 8) | tail_fold_) & tail_mask_) != tail_) return false;
    if (size > 8 && (base::load<uint64_t>(line.data()) | lead_fold_) != lead_) return false;
    for (size_t at = 8; at + 8 < size; at += 8) {
      const auto word = base::load<uint64_t>(&line[at]) | base::load<uint64_t>(&fold_[at]);
      if (word != base::load<uint64_t>(&lower_[at])) return false;
    }
    // To nginx, a line without a colon is a field with an empty value.
    return *after == ':' || *after == '\r' || *after == '\n';
  }

  [[nodiscard]] bool has_underscore() const { return has_underscore_; }
  /// The same, with a dash allowed in place of each underscore.
  [[nodiscard]] bool names_loosely(std::string_view line) const {
    return has_underscore_ && names_with_dashes(line);
  }

  /// Bit i is set if indexed line i may have this name.
  [[nodiscard]] uint64_t candidates(const FieldIndex& index) const {
    uint64_t lines = 0;
#ifdef __SSE2__
    const auto sixteen = [&](unsigned from) {
      const __m128i tags = base::load<__m128i>(&index.tags[from + 1]);
      const __m128i same = _mm_cmpeq_epi8(tags & base::load<__m128i>(tag_mask_.data()),
                                          base::load<__m128i>(tag_.data()));
      return uint64_t{static_cast<uint32_t>(_mm_movemask_epi8(same))} << from;
    };
    lines = sixteen(0);
    if (index.count > 16) lines |= sixteen(16) | sixteen(32);
#else
    for (unsigned line = 0; line < index.count; ++line) {
      lines |= uint64_t{(index.tags[line + 1] & tag_mask_[0]) == tag_[0]} << line;
    }
#endif
    return lines & ~(~0ULL << index.count);
  }

  friend bool operator==(const FieldName&, const FieldName&) = default;

 private:
  [[nodiscard]] bool names_with_dashes(std::string_view line) const;

  std::array<uint8_t, 16> tag_{};  // Both repeat one byte. Zero: the name has no single tag.
  std::array<uint8_t, 16> tag_mask_{};
  uint64_t tail_ = 0;  // The last eight bytes of lower_ and of fold_, and which of them exist.
  uint64_t tail_fold_ = 0;
  uint64_t tail_mask_ = 0;
  uint64_t lead_ = 0;  // Their first eight, in a longer name.
  uint64_t lead_fold_ = 0;
  std::string lower_;
  std::string fold_;  // 0x20 where lower_ has a letter.
  bool has_underscore_ = false;
};

/// The value in a field line that still has its line end, without the white space around it.
inline std::string_view field_value(std::string_view line, size_t name_size) {
  const char* from = line.data() + name_size;
  if (*from != ':') return {};
  const char* to = line.data() + line.size() - 1;
  // Nearly all are "Name: value", with CRLF.
  if (from[1] == ' ' && from[2] > ' ' && to[-1] == '\r' && to[-2] > ' ') return {from + 2, to - 1};
  const auto blank = [](char c) { return c == ' ' || c == '\t'; };
  while (to[-1] == '\r') --to;
  while (blank(to[-1])) --to;  // The colon stops both loops.
  ++from;
  while (from < to && blank(*from)) ++from;
  return {from, static_cast<size_t>(to - from)};
}

/// The values of all fields of one name, in order. The head and the name must outlive it.
class FieldValues {
 public:
  FieldValues(const RequestHead& head, const FieldName& name)
      : index_(head.fields),
        name_(name),
        candidates_(name.candidates(index_)),
        unread_(index_.starts[index_.count]) {}

  std::optional<std::string_view> next() {
    for (std::string_view line; take_line(line);) {
      is_exact_ = name_.names(line);
      if (is_exact_ || name_.names_loosely(line)) return field_value(line, name_.text().size());
    }
    return std::nullopt;
  }

  /// False if the last value's field had a dash for an underscore.
  [[nodiscard]] bool is_exact() const { return is_exact_; }

 private:
  bool take_line(std::string_view& line) {
    if (candidates_ != 0) {
      const unsigned number = std::countr_zero(candidates_);
      candidates_ &= candidates_ - 1;
      line = {index_.base + index_.starts[number], index_.base + index_.starts[number + 1]};
      return true;
    }
    if (unread_ == index_.end) [[likely]]
      return false;
    line = {index_.base + unread_, index_.base + index_.end};
    line = line.substr(0, line.find('\n') + 1);
    unread_ += line.size();
    return true;
  }

  const FieldIndex& index_;
  const FieldName& name_;
  uint64_t candidates_;
  uint32_t unread_;  // Where the lines that the index had no room for go on.
  bool is_exact_ = true;
};

/// The value of the only field of this name. Empty if there is none or more than one, or if it
/// would take FieldValues to tell.
inline std::string_view sole_field(const RequestHead& head, const FieldName& name) {
  const FieldIndex& index = head.fields;
  if (index.starts[index.count] != index.end || name.has_underscore()) return {};
  std::string_view found;
  for (uint64_t lines = name.candidates(index); lines != 0; lines &= lines - 1) {
    const uint16_t* start = &index.starts[std::countr_zero(lines)];
    const std::string_view line(index.base + start[0], index.base + start[1]);
    if (!name.names(line)) continue;
    if (!found.empty()) return {};
    found = line;
  }
  return found.empty() ? found : field_value(found, name.text().size());
}

/// The value of the first field of this name; empty if there is none.
inline std::string_view find_field(const RequestHead& head, const FieldName& name) {
  return FieldValues(head, name).next().value_or(std::string_view{});
}

}  // namespace headgate::http
