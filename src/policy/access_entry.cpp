#include "headgate/policy/access_entry.hpp"

#include <array>
#include <limits>

#include "headgate/base/bytes.hpp"

namespace headgate::policy {
namespace {

constexpr size_t entry_head_bytes = 42;
constexpr size_t max_entry_rule_bytes = 255 - entry_head_bytes;
constexpr double latest_stored_us = 8e15;  // The year 2223, which nanoseconds can still count.

double to_stored_time(base::Instant time, base::Duration offset) {
  if (time == AccessEntry::ended) return 0;
  if (time == base::never) return std::numeric_limits<double>::infinity();
  return static_cast<double>((time.time_since_epoch() + offset) / std::chrono::microseconds(1));
}

base::Instant from_stored_time(double us, base::Duration offset) {
  if (us == 0) return AccessEntry::ended;
  if (us > latest_stored_us) return base::never;
  return base::Instant(std::chrono::microseconds(static_cast<int64_t>(us)) - offset);
}

}  // namespace

void append_encoded(std::string& out, const AccessEntry& entry, base::Duration clock_offset) {
  std::array<uint8_t, entry_head_bytes> head{static_cast<uint8_t>(entry.kind)};
  base::store_be64(&head[1], entry.prefix.address.high);
  base::store_be64(&head[9], entry.prefix.address.low);
  head[17] = entry.prefix.bits;
  base::store(&head[18], static_cast<double>(entry.stamp_us));
  base::store(&head[26], to_stored_time(entry.until, clock_offset));
  base::store(&head[34], to_stored_time(entry.keep_until, clock_offset));
  out.append(base::as_text(head)).append(entry.rule, 0, max_entry_rule_bytes);
}

std::optional<AccessEntry> decode_access_entry(std::string_view bytes,
                                               base::Duration clock_offset) {
  if (bytes.size() < entry_head_bytes || bytes.size() > 255) return std::nullopt;
  const uint8_t* head = base::as_bytes(bytes).data();
  const auto kind = static_cast<AccessEntry::Kind>(head[0]);
  const base::Prefix prefix{base::Address::v6(head + 1), head[17]};
  const auto [stamp, until, keep] = base::load<std::array<double, 3>>(head + 18);
  const bool times_valid = stamp >= 0 && stamp <= latest_stored_us && until >= 0 && keep >= 0;
  if (!times_valid || kind > AccessEntry::Kind::global_exemption || prefix.bits > 128 ||
      prefix.address.masked(prefix.bits) != prefix.address) {
    return std::nullopt;
  }
  return AccessEntry{.prefix = prefix,
                     .kind = kind,
                     .stamp_us = static_cast<int64_t>(stamp),
                     .until = from_stored_time(until, clock_offset),
                     .keep_until = from_stored_time(keep, clock_offset),
                     .rule = std::string(bytes.substr(entry_head_bytes))};
}

}  // namespace headgate::policy
