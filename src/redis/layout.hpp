#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/limit/store.hpp"

namespace headgate::redis {

/// The names of all that is kept in Redis. They and the values are users' stored data, described in
/// docs/storage.md: a change needs a new version in the names.
class Layout {
 public:
  explicit Layout(const std::string& prefix);

  [[nodiscard]] std::string counter(const limit::Name& name) const;
  [[nodiscard]] std::string receipt(unsigned group, std::string_view host, unsigned lane) const;
  [[nodiscard]] std::string hosts(unsigned group) const { return stems_[group] + "hosts"; }
  [[nodiscard]] std::string cleared() const { return stems_[feed_group] + "cleared"; }
  [[nodiscard]] std::string spent() const { return stems_[feed_group] + "spent"; }
  [[nodiscard]] std::string access_log() const { return stems_[feed_group] + "access"; }
  [[nodiscard]] std::string access_index() const { return stems_[feed_group] + "access:index"; }
  [[nodiscard]] std::string access_receipt(const std::string& host) const {
    return stems_[feed_group] + "receipt:" + host + ":access";
  }
  [[nodiscard]] std::string status(const std::string& host) const {
    return stems_[feed_group] + "status:" + host;
  }
  [[nodiscard]] const std::string& plans() const { return plans_; }
  /// These two are in the cluster slot of plans().
  [[nodiscard]] std::string lapse_times() const { return plans_stem() + "lapses"; }
  [[nodiscard]] std::string lapse_terms() const { return plans_stem() + "lapses:plans"; }

  /// The cluster slot of a group's keys.
  [[nodiscard]] uint16_t slot(unsigned group) const { return slots_[group]; }

  static constexpr unsigned feed_group = 0;

 private:
  [[nodiscard]] const std::string& plans_stem() const;

  std::array<std::string, limit::group_count> stems_;
  std::array<uint16_t, limit::group_count> slots_{};
  std::string plans_;
  std::string prefix_;
  mutable std::string plans_stem_;  // Found when first needed.
};

/// The value of a counter that holds nothing, whatever its algorithm.
std::string empty_counter();

/// The field of an API key in the hash of plans.
std::string plan_field(std::string_view api_key);

/// The reverse of base::to_hex().
std::optional<limit::Name> name_from_hex(std::string_view hex);

/// Sixteen hex digits that no other host or process has.
std::string random_id();

}  // namespace headgate::redis
