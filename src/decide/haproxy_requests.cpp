#include "haproxy_requests.hpp"

namespace headgate::decide {
namespace {

/// From HAProxy's sending of a call until it is read here.
constexpr base::Duration longest_transit = std::chrono::milliseconds(250);

}  // namespace

std::optional<HaproxyRequests::Place> HaproxyRequests::find(uint64_t key) {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? std::nullopt : std::optional(found->second);
}

void HaproxyRequests::insert(const Entry& entry) {
  by_key_.emplace(entry.key, by_age_.insert(by_age_.end(), entry));
  open_ += entry.request ? 1 : 0;
}

bool HaproxyRequests::end(Broker& broker, Entry& entry, base::Now now) {
  const bool was_open = entry.request && entry.request->end(broker.decider(), now);
  open_ -= was_open ? 1 : 0;
  return was_open;
}

HaproxyRequests::Place HaproxyRequests::remove(Broker& broker, Place place, base::Now now) {
  end(broker, *place, now);
  by_key_.erase(place->key);
  return by_age_.erase(place);
}

bool HaproxyRequests::add(Broker& broker, uint64_t key, const policy::Ticket& ticket,
                          EndReport end_report, base::Now now) {
  const std::lock_guard lock(mutex_);
  const std::optional<Place> earlier = find(key);
  const bool has_ended = earlier && !(*earlier)->request;
  if (earlier) remove(broker, *earlier, now);
  if (has_ended || by_key_.size() == max_requests) {
    broker.count(has_ended ? Event::abandoned : Event::too_many_open);
    broker.decider().on_end(ticket, now);
    return false;
  }
  if (end_report == EndReport::log_line && now.mono < log_in_doubt_until_) {
    end_report = EndReport::response;
  }
  insert({key, now.mono + lease, OpenRequest(ticket), end_report});
  if (end_report == EndReport::none) end(broker, by_age_.back(), now);
  return true;
}

void HaproxyRequests::on_response(Broker& broker, uint64_t key, uint16_t status,
                                  std::string_view fields, base::Now now) {
  const std::lock_guard lock(mutex_);
  const std::optional<Place> place = find(key);
  if (!place || !(*place)->request) return;
  (*place)->request->respond(broker.decider(), status, fields, now);
  if ((*place)->end_report != EndReport::log_line) remove(broker, *place, now);
}

void HaproxyRequests::on_logged(Broker& broker, uint64_t key, std::optional<uint16_t> status,
                                bool gave_up, base::Now now) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<Place> place = find(key)) {
    if (status && (*place)->request) (*place)->request->respond(broker.decider(), *status, {}, now);
    remove(broker, *place, now);
  } else if (gave_up && by_key_.size() < max_requests / 2) {
    insert({key, now.mono + lease, std::nullopt, EndReport::none});
  }
}

void HaproxyRequests::expire(Broker& broker, base::Now now) {
  const std::lock_guard lock(mutex_);
  while (!by_age_.empty() && by_age_.front().expiry <= now.mono) {
    if (end(broker, by_age_.front(), now)) broker.count(Event::end_not_reported);
    remove(broker, by_age_.begin(), now);
  }
}

void HaproxyRequests::on_log_closed(Broker& broker, base::Instant since, base::Now now) {
  const std::lock_guard lock(mutex_);
  // A port probe looks like a log that has had nothing to say, but is over sooner.
  if (since < now.mono - longest_transit) log_in_doubt_until_ = now.mono + longest_transit;
  for (auto place = by_age_.end(); place != by_age_.begin();) {
    Entry& entry = *--place;
    if (entry.expiry - lease < since) break;
    if (entry.end_report != EndReport::log_line) continue;
    entry.end_report = EndReport::none;
    end(broker, entry, now);
    if (entry.request && entry.request->has_response()) place = remove(broker, place, now);
  }
}

size_t HaproxyRequests::open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

}  // namespace headgate::decide
