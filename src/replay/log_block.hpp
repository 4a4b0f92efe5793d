#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "log_fields.hpp"

namespace headgate::replay {

/// A line of an access log, with its values unescaped.
struct LogLine {
  struct Value {
    LogField role;
    uint32_t at;
    uint32_t size;
  };

  base::Duration time;  ///< Since the Unix epoch.
  base::Address peer;
  uint64_t number;
  uint32_t input;
  std::span<const Value> values;
  std::string_view text;  ///< What the values point into.

  [[nodiscard]] std::string_view of(const Value& value) const {
    return text.substr(value.at, value.size);
  }
};

/// Neighbouring lines of one log, which wait for their turn. It keeps only what rules can read.
class LogBlock {
 public:
  void start(uint32_t input) {
    input_ = input;
    text_.clear();
    values_.clear();
    lines_.clear();
    taken_ = 0;
  }

  void add(const LogFields& fields, uint64_t number) {
    const size_t first = values_.size();
    for (const LogField role : fields.filled()) {
      if (role == LogField::time || role == LogField::peer || role == LogField::logger) continue;
      const auto at = static_cast<uint32_t>(text_.size());
      if (fields.is_escaped) {
        append_unescaped(fields[role], text_);
      } else {
        text_ += fields[role];
      }
      values_.push_back({role, at, static_cast<uint32_t>(text_.size() - at)});
    }
    lines_.push_back({*fields.time, *fields.peer, number, static_cast<uint32_t>(first),
                      static_cast<uint32_t>(values_.size() - first)});
  }

  void sort() {
    if (!std::ranges::is_sorted(lines_, {}, &Line::time))
      std::ranges::stable_sort(lines_, {}, &Line::time);
  }

  [[nodiscard]] bool empty() const { return taken_ == lines_.size(); }
  [[nodiscard]] base::Duration next_time() const { return lines_[taken_].time; }

  LogLine take() {
    const Line& line = lines_[taken_++];
    return {line.time,
            line.peer,
            line.number,
            input_,
            std::span(values_).subspan(line.first_value, line.values),
            text_};
  }

 private:
  struct Line {
    base::Duration time;
    base::Address peer;
    uint64_t number;
    uint32_t first_value;
    uint32_t values;
  };

  uint32_t input_ = 0;
  std::string text_;
  std::vector<LogLine::Value> values_;
  std::vector<Line> lines_;
  size_t taken_ = 0;
};

}  // namespace headgate::replay
