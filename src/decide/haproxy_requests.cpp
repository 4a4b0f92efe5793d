#include "haproxy_requests.hpp"

#include <iterator>

namespace headgate::decide {

std::optional<HaproxyRequests::Place> HaproxyRequests::find(uint64_t key) {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? std::nullopt : std::optional(found->second);
}

void HaproxyRequests::insert(const Entry& entry) {
  by_key_.emplace(entry.key, by_age_.insert(by_age_.end(), entry));
  open_ += entry.request ? 1 : 0;
}

HaproxyRequests::Place HaproxyRequests::end(Broker& broker, Place place, base::Now now) {
  if (place->request) {
    place->request->end(broker.decider(), now);
    --open_;
  }
  by_key_.erase(place->key);
  return by_age_.erase(place);
}

bool HaproxyRequests::add(Broker& broker, uint64_t key, const policy::Ticket& ticket,
                          bool is_logged, base::Now now) {
  const std::lock_guard lock(mutex_);
  const std::optional<Place> earlier = find(key);
  const bool has_ended = earlier && !(*earlier)->request;
  if (earlier) end(broker, *earlier, now);
  if (has_ended || by_key_.size() == max_requests) {
    broker.count(has_ended ? Event::abandoned : Event::tickets_full);
    broker.decider().on_end(ticket, now);
    return false;
  }
  insert({key, now.mono + lease, OpenRequest(ticket), is_logged});
  return true;
}

void HaproxyRequests::on_response(Broker& broker, uint64_t key, uint16_t status,
                                  std::string_view fields, base::Now now) {
  const std::lock_guard lock(mutex_);
  const std::optional<Place> place = find(key);
  if (!place || !(*place)->request) return;
  (*place)->request->respond(broker.decider(), status, fields, now);
  if (!(*place)->is_logged) end(broker, *place, now);
}

void HaproxyRequests::on_logged(Broker& broker, uint64_t key, std::optional<uint16_t> status,
                                bool gave_up, base::Now now) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<Place> place = find(key)) {
    if (status && (*place)->request) (*place)->request->respond(broker.decider(), *status, {}, now);
    end(broker, *place, now);
  } else if (gave_up && by_key_.size() < max_requests / 2) {
    insert({key, now.mono + lease, std::nullopt, true});
  }
}

void HaproxyRequests::expire(Broker& broker, base::Now now) {
  const std::lock_guard lock(mutex_);
  while (!by_age_.empty() && by_age_.front().expiry <= now.mono) {
    if (by_age_.front().request) broker.count(Event::ticket_expired);
    end(broker, by_age_.begin(), now);
  }
}

void HaproxyRequests::on_connect() {
  const std::lock_guard lock(mutex_);
  ++connections_;
}

void HaproxyRequests::on_disconnect(Broker& broker, base::Now now) {
  const std::lock_guard lock(mutex_);
  if (--connections_ != 0) return;
  for (auto place = by_age_.begin(); place != by_age_.end();) {
    place = place->is_logged ? end(broker, place, now) : std::next(place);
  }
}

size_t HaproxyRequests::open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

}  // namespace headgate::decide
