#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "events.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/limit/core.hpp"
#include "headgate/policy/decision.hpp"

// What a response, or the end of a request or connection, does to the counts of an admission.
namespace headgate::policy {

/// The terms under which one allowance admitted a request.
struct Settlement {
  struct Bucket {
    uint16_t quota = 0;  ///< Its index.
    uint64_t salt = 0;
    friend auto operator<=>(const Bucket&, const Bucket&) = default;
  };

  std::vector<Bucket> buckets;
  std::vector<uint16_t> statuses;  ///< Sorted. Empty: every response is charged.
  std::string cost_header;
  bool is_prepaid = true;      ///< Admission has charged the cost.
  bool is_concurrent = false;  ///< The end gives it back.

  friend auto operator<=>(const Settlement&, const Settlement&) = default;
};

using SettlementId = uint16_t;
constexpr SettlementId no_settlement = 0;

/// All the terms since the start. None is ever removed or moved, so any worker can settle a ticket
/// whatever rules it has taken up, and without a lock.
class Settlements {
 public:
  /// For one thread at a time. Throws base::BadInput when there are too many.
  SettlementId intern(Settlement settlement);
  const Settlement& operator[](SettlementId id) const { return *by_id_.data()[id]; }

 private:
  std::map<Settlement, SettlementId> ids_;
  base::TableMemory<const Settlement*> by_id_{1 << 16, base::Paging::on_use};
};

/// Settles tickets on one worker.
class Settler {
 public:
  Settler(const Settlements& settlements, limit::Core& core, Events& events)
      : settlements_(settlements), core_(core), events_(events) {}

  void on_response(const Ticket& ticket, uint16_t status, std::string_view head, base::Now now);
  void on_unmatched_response(const Ticket& ticket, base::Now now);
  void on_end(const Ticket& ticket, base::Now now);

 private:
  uint32_t true_cost(const Ticket::Entry& entry, uint16_t status, std::string_view head);

  const Settlements& settlements_;
  limit::Core& core_;
  Events& events_;
};

}  // namespace headgate::policy
