#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "retry.hpp"

namespace headgate::ctl {

struct ProbeBounds {
  unsigned requests = 200;
  Seconds time{60};
  unsigned retries = 5;         ///< In a row.
  bool until_recovered = true;  ///< Stop once a request passes after one that did not.
};

struct Attempt {
  enum class Outcome : uint8_t { admitted, refused, unanswered };
  Seconds at{};
  Outcome outcome = Outcome::admitted;
  Response response;
  std::optional<Seconds> wait;  ///< Before the next request.
  bool told_to_wait = false;    ///< By Retry-After; otherwise `wait` is a back-off.
};

enum class ProbeEnd : uint8_t { recovered, requests, time, retries };

/// The network, the clock and the reader, so that a test can stand in for them.
struct ProbeWorld {
  std::function<Response(Seconds timeout)> send;
  std::function<Seconds()> elapsed;
  std::function<void(Seconds)> sleep;
  std::function<void(const Attempt&)> report;
};

/// Sends requests one at a time. It never retries sooner than it was told: a wait that the bounds
/// do not allow ends the probe.
ProbeEnd probe(const ProbeBounds& bounds, const ProbeWorld& world, uint64_t seed);

}  // namespace headgate::ctl
