#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "headgate/policy/stats.hpp"

namespace headgate::decide {

/// How a terminator asks. Each has the name of its setting.
enum class Protocol : uint8_t { http, spoe, module, count_ };

enum class Event : uint8_t {
  malformed,         ///< A call, or the request that it describes, could not be read.
  oversized,         ///< One of them was larger than `inspect.max_head` or the protocol allows.
  too_slow,          ///< A connection stopped in the middle of a call, or did not read its answers.
  abandoned,         ///< The caller left while its call waited.
  connections_full,  ///< A connection was turned away.
  too_many_open,     ///< A request was counted as ended at once, for lack of room to remember it.
  end_not_reported,  ///< HAProxy never reported a request's end.
  count_,
};

constexpr size_t protocol_count = static_cast<size_t>(Protocol::count_);
constexpr size_t event_count = static_cast<size_t>(Event::count_);

constexpr std::array<std::string_view, protocol_count> protocol_names{"http", "spoe", "module"};
constexpr std::array<std::string_view, event_count> event_names{
    "malformed",        "oversized",     "too_slow",        "abandoned",
    "connections_full", "too_many_open", "end_not_reported"};

/// Summed over the threads, from the start of the process.
struct Stats {
  std::array<policy::RequestTotals, protocol_count> requests{};
  std::array<uint64_t, event_count> events{};
  uint64_t threads = 0;
  uint64_t connections = 0;
  uint64_t waiting = 0;  ///< Calls that are held for a delay or for Redis.
  uint64_t open = 0;     ///< Admitted requests whose response or end is still to be reported.
};

}  // namespace headgate::decide
