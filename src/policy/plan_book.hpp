#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "headgate/base/hash.hpp"
#include "headgate/config/config.hpp"
#include "id_table.hpp"

namespace headgate::policy {

/// Stands for a plan's name in caches, which outlive a reload. Zero: the key has no plan.
using PlanTag = uint32_t;
PlanTag plan_tag(std::string_view name);

/// The plans of one configuration. A plan is its index in `Plans::limits`.
class PlanBook {
 public:
  /// Throws base::BadInput if two names have one tag.
  PlanBook(const config::Config& config, const base::Hasher& hasher);

  [[nodiscard]] uint64_t id_of(std::string_view api_key) const { return hasher_.text(api_key); }
  [[nodiscard]] std::optional<uint16_t> in_file(uint64_t key_id) const {
    return has_keys_ ? found(keys_.find(key_id)) : std::nullopt;
  }
  [[nodiscard]] std::optional<uint16_t> by_tag(PlanTag tag) const { return found(tags_.find(tag)); }
  [[nodiscard]] std::optional<uint16_t> by_name(std::string_view name) const {
    return found(names_.find(hasher_.text(name)));
  }

  [[nodiscard]] std::optional<uint16_t> default_plan() const { return default_; }
  /// For a request without a key: the default plan, or else the slowest.
  [[nodiscard]] uint16_t keyless_plan() const { return default_.value_or(slowest_); }
  [[nodiscard]] bool counts_unknown_by_key() const { return unknown_by_key_; }

 private:
  static std::optional<uint16_t> found(const uint16_t* plan) {
    return plan != nullptr ? std::optional(*plan) : std::nullopt;
  }

  base::Hasher hasher_;
  IdTable<uint64_t, uint16_t> keys_;
  IdTable<uint64_t, uint16_t> names_;
  IdTable<PlanTag, uint16_t> tags_;
  bool has_keys_;
  std::optional<uint16_t> default_;
  uint16_t slowest_ = 0;
  bool unknown_by_key_;
};

}  // namespace headgate::policy
