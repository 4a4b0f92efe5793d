#include "strikes.hpp"

#include <iterator>
#include <utility>

namespace headgate::policy {

bool Strikes::add(const Strike& strike, const config::Ban& terms) {
  const base::Address network = strike.client.network();
  const uint64_t id = hasher_.words(network.high, network.low, strike.rule_id);
  const auto [known, is_new] = by_id_.try_emplace(id);
  if (is_new) known->second = clients_.insert(clients_.begin(), Client{.id = id});
  clients_.splice(clients_.begin(), clients_, known->second);

  Client& client = clients_.front();
  std::vector<base::Instant>& times = client.times;
  while (client.first_recent < times.size() &&
         strike.time - times[client.first_recent] >= terms.within) {
    ++client.first_recent;
  }
  if (client.first_recent > times.size() / 2) {
    times.erase(times.begin(), times.begin() + client.first_recent);
    times_ -= std::exchange(client.first_recent, 0);
  }
  times.push_back(strike.time);
  ++times_;
  if (times.size() - client.first_recent >= terms.after) {
    erase(clients_.begin());
    return true;
  }
  while (clients_.size() > max_clients || (times_ > max_times && clients_.size() > 1)) {
    erase(std::prev(clients_.end()));
    ++forgotten_;
  }
  return false;
}

void Strikes::erase(std::list<Client>::iterator client) {
  times_ -= client->times.size();
  by_id_.erase(client->id);
  clients_.erase(client);
}

}  // namespace headgate::policy
