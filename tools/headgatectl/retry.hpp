#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>

// What a well-behaved client reads from a response, and how long it waits.
namespace headgate::ctl {

using Seconds = std::chrono::duration<double>;

struct Response {
  long status = 0;                             ///< Zero: none came, and `error` says why.
  std::map<std::string, std::string> headers;  ///< By name in lower case.
  std::string error;
};

/// Whatever the server told of its limit, in any of the dialects that Headgate sends.
struct Quota {
  std::optional<uint64_t> limit;
  std::optional<uint64_t> window_seconds;
  std::optional<uint64_t> remaining;
};

Quota read_quota(const Response& response);

/// Retry-After, as seconds or as a date (RFC 9110 §10.2.3).
std::optional<Seconds> read_retry_after(const Response& response);

/// 429, 503, or any other error that comes with Retry-After.
bool is_refusal(const Response& response);

/// Full jitter: uniform from 0 to min(30 s, 0.5 s × 2^attempt), the first attempt being 0.
Seconds back_off(unsigned attempt, std::mt19937_64& random);

}  // namespace headgate::ctl
