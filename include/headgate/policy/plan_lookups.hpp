#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "headgate/base/sha256.hpp"
#include "headgate/base/time.hpp"

namespace headgate::policy {

struct PlanLookup {
  base::Sha256 digest{};  ///< Of the API key. In hex, it is the field of the hash of plans.
  uint64_t key_id = 0;    ///< The rest is the policy's way back.
  uint32_t worker = 0;
};

/// The workers' questions about plans, for one thread to serve. Nothing here waits or does I/O.
/// A look-up that is never settled times out on its worker after `redis.timeout`.
class PlanLookups {
 public:
  virtual ~PlanLookups() = default;

  /// Fills the start of `lookups` and returns how many. Requests are held meanwhile, so ask often:
  /// it costs one load for each worker when there are none.
  virtual size_t take(std::span<PlanLookup> lookups) = 0;
  /// `plan` is what the store holds, if anything. A name that the file lacks is an unknown key.
  virtual void answer(const PlanLookup& lookup, std::optional<std::string_view> plan) = 0;
  /// The store cannot answer: the key keeps its last known plan, or else is unknown for now.
  virtual void fail(const PlanLookup& lookup) = 0;
  /// No plan has changed between these times, so what was asked after the first held at the second.
  virtual void unchanged(base::Instant from, base::Instant to) = 0;
};

}  // namespace headgate::policy
