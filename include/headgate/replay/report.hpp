#pragma once

#include <cstdint>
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
    uint64_t number = 0;  ///< Of the line or packet, from 1.
    std::string cause;
  };

  uint64_t count = 0;
  std::vector<Located> first;

  /// In any order.
  void add(uint64_t number, std::string_view cause);
};

struct Timeline {
  std::string_view unit;   ///< What it counts, such as "requests".
  base::Duration start{};  ///< Since the Unix epoch.
  base::Duration step{};
  std::vector<policy::RequestTotals> slots;
};

struct Report {
  enum class Format : uint8_t { access_log, capture };
  struct Rule {
    policy::RuleStats stats;
    std::vector<Limited> most_limited;  ///< Its keys.
  };

  std::string input;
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

std::string to_text(const Report& report);
/// The end of to_text(): the problems and notes. Empty if there are none.
std::string warnings_text(const Report& report);
/// On one line, with its newline.
std::string to_json(const Report& report);

}  // namespace headgate::replay
