#include "settlement.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <span>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"

namespace headgate::policy {
namespace {

std::span<const Ticket::Entry> entries_of(const Ticket& ticket) {
  return {ticket.entries.data(), ticket.size};
}

limit::Charge charge_of(const Ticket::Entry& entry, const Settlement& terms, size_t bucket) {
  limit::Charge charge;
  charge.hash = entry.key ^ terms.buckets[bucket].salt;
  charge.cost = entry.cost;
  charge.quota = terms.buckets[bucket].quota;
  charge.overflow = (entry.overflowed >> bucket & 1) != 0;
  return charge;
}

bool was_charged(const Ticket::Entry& entry, size_t bucket) {
  return (entry.charged >> bucket & 1) != 0;
}

struct StatedCost {
  std::optional<uint32_t> cost;
  bool is_invalid = false;
};

/// Every field of that name must give the same whole number.
StatedCost stated_cost(std::string_view head, std::string_view name) {
  StatedCost stated;
  for (size_t end = head.find('\n'); end != std::string_view::npos;) {
    head.remove_prefix(end + 1);
    end = head.find('\n');
    std::string_view line = head.substr(0, end);
    if (line.size() <= name.size() || line[name.size()] != ':' ||
        !base::equal_ignoring_case(line.substr(0, name.size()), name)) {
      continue;
    }
    if (line.ends_with('\r')) line.remove_suffix(1);
    const std::string_view value = base::trim(line.substr(name.size() + 1));
    uint32_t cost = 0;
    const auto [stop, error] = std::from_chars(value.begin(), value.end(), cost);
    if (error != std::errc{} || stop != value.end() || cost > config::max_cost ||
        cost != stated.cost.value_or(cost)) {
      return {.is_invalid = true};
    }
    stated.cost = cost;
  }
  return stated;
}

}  // namespace

SettlementId Settlements::intern(Settlement settlement) {
  if (const auto known = ids_.find(settlement); known != ids_.end()) return known->second;
  if (ids_.size() + 1 == by_id_.size()) {
    throw base::BadInput("more than 65535 different ways to charge since the start; restart");
  }
  const auto id = static_cast<SettlementId>(ids_.size() + 1);
  by_id_[id] = &ids_.emplace(std::move(settlement), id).first->first;
  return id;
}

uint32_t Settler::true_cost(const Ticket::Entry& entry, uint16_t status, std::string_view head) {
  const Settlement& terms = settlements_[entry.settlement];
  if (!terms.statuses.empty() && !std::ranges::binary_search(terms.statuses, status)) return 0;
  if (terms.cost_header.empty()) return entry.cost;
  const StatedCost stated = stated_cost(head, terms.cost_header);
  if (!stated.cost)
    events_[stated.is_invalid ? Event::cost_header_invalid : Event::cost_header_missing].add();
  return stated.cost.value_or(entry.cost);
}

void Settler::on_response(const Ticket& ticket, uint16_t status, std::string_view head,
                          base::Now now) {
  for (const Ticket::Entry& entry : entries_of(ticket)) {
    const Settlement& terms = settlements_[entry.settlement];
    const uint32_t cost = true_cost(entry, status, head);
    if (cost == (terms.is_prepaid ? entry.cost : 0)) continue;
    for (size_t bucket = 0; bucket < terms.buckets.size(); ++bucket) {
      limit::Charge charge = charge_of(entry, terms, bucket);
      if (!terms.is_prepaid) {
        charge.cost = cost;
        core_.charge(charge, now);
      } else if (was_charged(entry, bucket)) {
        core_.settle(charge, int64_t{cost} - entry.cost, ticket.admitted_at, now);
      }
    }
  }
}

void Settler::on_unmatched_response(const Ticket& ticket, base::Now now) {
  for (const Ticket::Entry& entry : entries_of(ticket)) {
    const Settlement& terms = settlements_[entry.settlement];
    for (size_t bucket = 0; bucket < terms.buckets.size() && !terms.is_prepaid; ++bucket)
      core_.charge(charge_of(entry, terms, bucket), now);
  }
}

void Settler::on_end(const Ticket& ticket, base::Now now) {
  for (const Ticket::Entry& entry : entries_of(ticket)) {
    const Settlement& terms = settlements_[entry.settlement];
    if (terms.is_concurrent && was_charged(entry, 0))
      core_.release(charge_of(entry, terms, 0), now);
  }
}

}  // namespace headgate::policy
