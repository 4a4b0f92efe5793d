#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"

namespace headgate::policy {

/// A ban or timed exemption as it is stored and sent between hosts. Of two entries with the same
/// prefix and kind, the one with the later stamp wins, so they may arrive in any order and twice.
/// Lifting one writes an entry that has already ended: a tombstone.
struct AccessEntry {
  /// These numbers are stored.
  enum class Kind : uint8_t {
    local_ban = 0,
    global_ban = 1,
    earned_global_ban = 2,  ///< Apart, so that a rule never shortens an operator's ban.
    local_exemption = 3,
    global_exemption = 4,
  };

  static constexpr base::Instant ended = base::Instant::min();
  /// How long the tombstone of an entry without an end is kept.
  static constexpr std::chrono::days tombstone_life{30};

  base::Prefix prefix;
  Kind kind = Kind::local_ban;
  int64_t stamp_us = 0;
  base::Instant until = ended;
  base::Instant keep_until = ended;  ///< No entry that it replaced lasts longer.
  std::string rule;
};

constexpr bool is_exemption(AccessEntry::Kind kind) {
  return kind == AccessEntry::Kind::local_exemption || kind == AccessEntry::Kind::global_exemption;
}

constexpr bool is_global(AccessEntry::Kind kind) {
  return kind != AccessEntry::Kind::local_ban && kind != AccessEntry::Kind::local_exemption;
}

/// The stored form, which docs/storage.md describes: at most 255 bytes. Its times are the monotonic
/// ones plus `clock_offset`.
void append_encoded(std::string& out, const AccessEntry& entry, base::Duration clock_offset);
/// None if it is malformed.
std::optional<AccessEntry> decode_access_entry(std::string_view bytes, base::Duration clock_offset);

}  // namespace headgate::policy
