#include "retry.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <string_view>

#include "headgate/base/ascii.hpp"

namespace headgate::ctl {
namespace {

constexpr Seconds first_ceiling{0.5};
constexpr Seconds last_ceiling{30};

std::string header(const Response& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

std::optional<uint64_t> leading_number(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) return UINT64_MAX;
  return error == std::errc() ? std::optional(value) : std::nullopt;
}

/// From the first item of a field such as `"api";q=100;w=60`.
std::optional<uint64_t> parameter(std::string_view field, char name) {
  bool quoted = false;
  for (size_t i = 0; i < field.size() && (quoted || field[i] != ','); ++i) {
    if (quoted && field[i] == '\\') {
      ++i;
    } else if (field[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && field[i] == ';') {
      const std::string_view rest = base::trim(field.substr(i + 1));
      if (rest.starts_with(std::string{name, '='})) return leading_number(rest.substr(2));
    }
  }
  return std::nullopt;
}

/// From RateLimit-NAME, X-RateLimit-NAME, or else one of the parameters of a draft's field.
std::optional<uint64_t> quota_value(const Response& response, const std::string& name,
                                    const std::string& draft_field, std::string_view parameters) {
  for (const char* prefix : {"ratelimit-", "x-ratelimit-"}) {
    if (const auto value = leading_number(header(response, prefix + name))) return value;
  }
  for (const char letter : parameters) {
    if (const auto value = parameter(header(response, draft_field), letter)) return value;
  }
  return std::nullopt;
}

}  // namespace

Quota read_quota(const Response& response) {
  return {.limit = quota_value(response, "limit", "ratelimit-policy", "q"),
          .window_seconds = parameter(header(response, "ratelimit-policy"), 'w'),
          .remaining = quota_value(response, "remaining", "ratelimit", "ra")};
}

std::optional<Seconds> read_retry_after(const Response& response) {
  const std::string value = header(response, "retry-after");
  if (value.empty()) return std::nullopt;
  if (std::ranges::all_of(value, base::is_digit)) return Seconds(*leading_number(value));
  const time_t until = curl_getdate(value.c_str(), nullptr);
  if (until < 0) return std::nullopt;
  // The server's own clock, where it shows it, since this host's may differ.
  const time_t sent = curl_getdate(header(response, "date").c_str(), nullptr);
  return Seconds(std::max<time_t>(0, until - (sent < 0 ? std::time(nullptr) : sent)));
}

bool is_refusal(const Response& response) {
  return response.status == 429 || response.status == 503 ||
         (response.status >= 400 && read_retry_after(response));
}

Seconds back_off(unsigned attempt, std::mt19937_64& random) {
  const Seconds ceiling = std::min(last_ceiling, first_ceiling * std::exp2(attempt));
  return ceiling * std::uniform_real_distribution<>()(random);
}

}  // namespace headgate::ctl
