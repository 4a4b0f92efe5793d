#include "extras.hpp"

#include <algorithm>
#include <utility>

namespace headgate::engine {

base::Instant Work::deadline() const {
  if (pause == Pause::for_turn) return std::min(decision.release_at, resend_at);
  if (pause == Pause::for_redis) return resend_at;
  return std::min({request ? request_deadline : base::never,
                   holds_frames() ? held_deadline : base::never, resend_at});
}

Extras::Extras(uint32_t entries, uint32_t held_frames)
    : max_requests_(std::clamp<uint32_t>(entries / 16, 2 * unfinished_per_client, 16384)),
      anchors_(entries, base::Paging::on_use),
      works_(max_requests_ + held_frames + entries / 8, base::Paging::on_use),
      deadlines_(works_.capacity()),
      request_links_(works_.capacity() + size_t{1}, base::Paging::on_use),
      clients_(size_t{1} << 16, base::Paging::on_use),
      client_links_(works_.capacity() + size_t{1}, base::Paging::on_use) {}

Anchor& Extras::anchor(flow::Connection& connection, const net::Packet& packet, net::Side from) {
  if (connection.anchor != flow::none) return anchor_of(connection);
  connection.anchor = anchors_.take();
  Anchor& made = anchor_of(connection) = {};
  if (connection.udp) return made;
  made.route = net::route_of(packet, from);
  if (const auto stamps = net::timestamps(packet)) {
    made.client_timestamp = from == net::Side::outside ? stamps->value : stamps->echo;
  }
  return made;
}

Work& Extras::work(const flow::Connection& anchored, flow::Index index) {
  Anchor& holder = anchor_of(anchored);
  if (holder.work != flow::none) return works_[holder.work];
  holder.work = works_.take();
  // A record is given back empty, and a new one is all zeros.
  Work& made = works_[holder.work];
  made.connection = index;
  made.pause = Pause::none;
  made.resend_at = base::never;
  return made;
}

void Extras::release_work(flow::Connection& connection) {
  const flow::Index index = std::exchange(anchor_of(connection).work, flow::none);
  assert(works_[index].empty());
  works_[index].connection = flow::none;
  deadlines_.set(index, base::never);
  works_.give_back(index);
}

void Extras::release_anchor(flow::Connection& connection) {
  anchors_.give_back(std::exchange(connection.anchor, flow::none));
}

void Extras::begin_request(Work& work, const Unfinished& request, uint64_t client_hash) {
  work.request = request;
  work.client_slot = static_cast<uint16_t>(client_hash);
  requests_.push_back(request_links_.data(), works_.index_of(work));
  clients_[*work.client_slot].push_back(client_links_.data(), works_.index_of(work));
}

void Extras::stop_counting_request(Work& work) {
  if (!work.client_slot) return;
  clients_[*work.client_slot].remove(client_links_.data(), works_.index_of(work));
  work.client_slot.reset();
}

void Extras::end_request(Work& work) {
  if (!work.request) return;
  work.request.reset();
  requests_.remove(request_links_.data(), works_.index_of(work));
  stop_counting_request(work);
}

Work* Extras::over_client_cap(const Work& newest) {
  const flow::List& client = clients_[*newest.client_slot];
  return client.size > unfinished_per_client ? at(client.front) : nullptr;
}

Work& Extras::next_work() {
  do {
    hand_ = hand_ % works_.high_water() + 1;
  } while (works_[hand_].connection == flow::none);
  return works_[hand_];
}

}  // namespace headgate::engine
