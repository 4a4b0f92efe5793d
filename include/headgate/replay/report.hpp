#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/time.hpp"
#include "headgate/policy/stats.hpp"

namespace headgate::replay {

/// A client or key that was refused or delayed.
struct Limited {
  std::string name;
  uint64_t refused = 0;
  uint64_t delayed = 0;
};

/// The faults of one kind in the input: how many, and where the first few are.
struct Problems {
  static constexpr size_t max_located = 5;
  struct Located {
    size_t input = 0;     ///< Its place in `Report::inputs`.
    uint64_t number = 0;  ///< Of the line or packet, from 1.
    std::string cause;
  };

  uint64_t count = 0;
  std::vector<Located> first;

  /// In any order.
  void add(uint64_t number, std::string_view cause, size_t input = 0);
};

struct Timeline {
  std::string_view unit;   ///< What it counts, such as "requests".
  base::Duration start{};  ///< Since the Unix epoch.
  base::Duration step{};
  std::vector<policy::RequestTotals> slots;
};

/// How much the keys of a rule used at their peaks.
struct Suggestion {
  /// Each is the least limit that so many percent of the keys stayed within.
  struct Percentiles {
    uint64_t p50 = 0, p90 = 0, p99 = 0, p999 = 0, most = 0;
  };
  static constexpr std::array<std::string_view, 3> units{"s", "min", "day"};

  uint64_t keys = 0;
  std::array<Percentiles, units.size()> periods;
};

struct Report {
  enum class Format : uint8_t { access_log, capture };
  struct Rule {
    policy::RuleStats stats;
    std::vector<Limited> most_limited;  ///< Its keys.
    std::optional<Suggestion> suggestion;
  };
  struct Input {
    std::string name;
    std::string log_format;  ///< The one that was recognised. Empty for a capture.
  };

  std::vector<Input> inputs;
  Format format = Format::access_log;
  uint64_t records = 0;  ///< Lines or packets.
  uint64_t duplicates = 0;
  Problems problems;            ///< Unreadable lines, or truncated packets.
  base::Duration first_time{};  ///< Since the Unix epoch.
  base::Duration last_time{};

  policy::RequestTotals requests;
  std::vector<Rule> rules;
  std::vector<Limited> most_limited;  ///< Client addresses.
  Timeline timeline;
  std::vector<policy::NamedCount> uninspected;  ///< Every reason.
  std::vector<policy::NamedCount> events;       ///< Those that happened.
  std::vector<std::string> notes;  ///< Why the result may not be what the user expects.
};

/// As a configuration has it, such as "100/min". No limit is below 1.
std::string limit_text(uint64_t count, std::string_view unit);

std::string to_text(const Report& report);
/// The end of to_text(): the problems and notes. Empty if there are none.
std::string warnings_text(const Report& report);
/// On one line, with its newline.
std::string to_json(const Report& report);

}  // namespace headgate::replay
