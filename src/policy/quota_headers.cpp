#include "quota_headers.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/config/names.hpp"
#include "headgate/http/response.hpp"

namespace headgate::policy {
namespace {

using Dialect = config::Response::Dialect;

constexpr size_t max_label_bytes = 64;
/// Text is copied in whole blocks, which takes no call and no look at the size.
constexpr size_t copy_block = 32;

bool is_structured(Dialect dialect) {
  return dialect == Dialect::draft_10 || dialect == Dialect::draft_12;
}

/// The `ratelimit` dialect lists several limits in a field of its own, unless a later draft does.
bool lists_without_labels(const std::vector<Dialect>& dialects) {
  return std::ranges::none_of(dialects, is_structured) &&
         std::ranges::count(dialects, Dialect::ratelimit) > 0;
}

/// A string of RFC 9651 §3.3.3: the rule's name and, in a list, the limit's period.
std::string label_of(const QuotaText& quota, const config::Rate& rate) {
  std::string label = "\"";
  for (const char c : base::printable(quota.rule.substr(0, max_label_bytes))) {
    if (c == '"' || c == '\\') label += '\\';
    label += c;
  }
  if (quota.rates.size() > 1) {
    const std::string spelled = config::to_string(rate);
    label += spelled.substr(spelled.find('/'));
  }
  return label + '"';
}

uint32_t seconds_in_month(uint32_t unix_seconds) {
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(unix_seconds / 86400)));
  return unsigned{(date.year() / date.month() / std::chrono::last).day()} * 86400;
}

/// Looks for "t.l.m", which "RateLimit" has, 16 places at a time. Few other heads pass.
bool may_have_quota_field(std::string_view head) {
  using Bytes = uint8_t __attribute__((vector_size(16)));
  using Words = uint64_t __attribute__((vector_size(16)));
  constexpr size_t reach = sizeof(Bytes) + 4;
  if (head.size() < reach) return !head.empty();
  Words found{};
  const auto look_at = [&](const char* at) {
    const auto lower = [&](size_t offset) { return base::load<Bytes>(at + offset) | 0x20; };
    found |= reinterpret_cast<Words>((lower(0) == 't') & (lower(2) == 'l') & (lower(4) == 'm'));
  };
  const char* last = head.data() + head.size() - reach;
  for (const char* at = head.data(); at < last; at += sizeof(Bytes)) look_at(at);
  look_at(last);
  return (found[0] | found[1]) != 0;
}

[[gnu::noinline]] char* drop_fields_of(std::string_view response_head, char* start,
                                       const char* end) {
  char* kept = start;
  for (std::string_view rest(start, end - start); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n') + 1);
    rest.remove_prefix(line.size());
    if (http::has_field(response_head, line.substr(0, line.find(':')))) continue;
    std::memmove(kept, line.data(), line.size());
    kept += line.size();
  }
  return kept;
}

struct Digits {
  void set(uint32_t number) {
    size = std::to_chars(text.begin(), text.end(), number).ptr - text.data();
  }

  std::array<char, 16> text{};
  size_t size = 0;
};

}  // namespace

QuotaHeaders::QuotaHeaders(const QuotaText& quota, const std::vector<Dialect>& dialects) {
  if (quota.rates.empty()) return;
  const config::Rate& rate = quota.rates[quota.described];
  bool has_policy = false;
  for (const Dialect dialect : dialects) {
    if (!is_structured(dialect)) {
      const std::string stem = dialect == Dialect::ratelimit ? "RateLimit-" : "X-RateLimit-";
      add(stem + "Limit: " + std::to_string(rate.count) + "\r\n");
      add(stem + "Remaining: ", Hole::remaining);
      add("\r\n" + stem + "Reset: ", Hole::reset);
    } else {
      if (!std::exchange(has_policy, true)) add_policy(quota, true);
      const bool is_10 = dialect == Dialect::draft_10;
      add("RateLimit: " + label_of(quota, rate) + (is_10 ? ";r=" : ";a="), Hole::remaining);
      add(is_10 ? ";t=" : ";w=", Hole::reset);
    }
    add("\r\n");
  }
  if (quota.rates.size() > 1 && lists_without_labels(dialects)) add_policy(quota, false);
  text_.append(copy_block, '\0');
}

void QuotaHeaders::add(std::string_view text, Hole hole) {
  if (pieces_.empty() || pieces_.back().hole != Hole::none)
    pieces_.push_back({.start = static_cast<uint16_t>(text_.size())});
  text_ += text;
  pieces_.back().size += text.size();
  pieces_.back().hole = hole;
}

void QuotaHeaders::add_policy(const QuotaText& quota, bool has_labels) {
  constexpr std::chrono::seconds second(1);
  for (const config::Rate& rate : quota.rates) {
    add(&rate == quota.rates.data() ? "RateLimit-Policy: " : ", ");
    if (has_labels) add(label_of(quota, rate) + ";q=");
    add(std::to_string(rate.count));
    if (rate.monthly) {
      add(";w=", Hole::month);
      has_month_ = true;
    } else if (rate.period == base::Duration{}) {
      add(";qu=\"concurrent-requests\"");
    } else if (rate.period % second == base::Duration{}) {
      add(";w=" + std::to_string(rate.period / second));  // Optional, and in whole seconds.
    }
  }
  add("\r\n");
}

char* QuotaHeaders::write(const Reply& reply, std::string_view response_head, char* out) const {
  std::array<Digits, 4> numbers;
  numbers[static_cast<size_t>(Hole::remaining)].set(reply.remaining);
  numbers[static_cast<size_t>(Hole::reset)].set(reply.reset);
  if (has_month_) numbers[static_cast<size_t>(Hole::month)].set(seconds_in_month(reply.date));

  char* const start = out;
  const char* const text = text_.data();
  for (const Piece piece : pieces_) {
    for (size_t at = 0; at < piece.size; at += copy_block)
      std::memcpy(out + at, text + piece.start + at, copy_block);
    out += piece.size;
    const Digits& number = numbers[static_cast<size_t>(piece.hole)];
    std::memcpy(out, number.text.data(), number.text.size());
    out += number.size;
  }
  return may_have_quota_field(response_head) ? drop_fields_of(response_head, start, out) : out;
}

std::string QuotaHeaders::names(const std::vector<Dialect>& dialects, bool has_lists) {
  std::string names;
  for (const Dialect dialect : dialects) {
    if (!names.empty()) names += ", ";
    if (is_structured(dialect)) names += "RateLimit-Policy, RateLimit";
    if (dialect == Dialect::ratelimit)
      names += "RateLimit-Limit, RateLimit-Remaining, RateLimit-Reset";
    if (dialect == Dialect::x_ratelimit)
      names += "X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset";
  }
  return has_lists && lists_without_labels(dialects) ? names + ", RateLimit-Policy" : names;
}

}  // namespace headgate::policy
