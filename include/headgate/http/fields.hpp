#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

/// A field name, prepared so that a line is compared with it eight bytes at a time.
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
    for (size_t at = 0; at + 8 < size; at += 8) {
      const auto word = base::load<uint64_t>(&line[at]) | base::load<uint64_t>(&fold_[at]);
      if (word != base::load<uint64_t>(&lower_[at])) return false;
    }
    // To nginx, a line without a colon is a field with an empty value.
    return *after == ':' || *after == '\r' || *after == '\n';
  }

  friend bool operator==(const FieldName&, const FieldName&) = default;

 private:
  uint64_t tail_ = 0;  // The last eight bytes of lower_ and of fold_, and which of them exist.
  uint64_t tail_fold_ = 0;
  uint64_t tail_mask_ = 0;
  std::string lower_;
  std::string fold_;  // 0x20 where lower_ has a letter.
};

/// The value in a field line that still has its line end, without the white space around it.
inline std::string_view field_value(std::string_view line, size_t name_size) {
  const char* from = line.data() + name_size;
  if (*from != ':') return {};
  const char* to = line.data() + line.size() - 1;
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
  FieldValues(const RequestHead& head, const FieldName& name) : index_(head.fields), name_(name) {}

  std::optional<std::string_view> next() {
    while (line_ < index_.count) {
      const size_t from = index_.starts[line_++];
      const std::string_view line(index_.base + from, index_.starts[line_] - from);
      if (name_.names(line)) return field_value(line, name_.text().size());
    }
    while (index_.starts[line_] + past_index_ < index_.end) {
      const size_t from = index_.starts[line_] + past_index_;
      std::string_view line(index_.base + from, index_.end - from);
      line = line.substr(0, line.find('\n') + 1);
      past_index_ += line.size();
      if (name_.names(line)) return field_value(line, name_.text().size());
    }
    return std::nullopt;
  }

 private:
  const FieldIndex& index_;
  const FieldName& name_;
  uint32_t line_ = 0;
  size_t past_index_ = 0;  // Bytes read beyond the indexed lines.
};

/// The value of the first field of this name; empty if there is none.
inline std::string_view find_field(const RequestHead& head, const FieldName& name) {
  return FieldValues(head, name).next().value_or(std::string_view{});
}

}  // namespace headgate::http
