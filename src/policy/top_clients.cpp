#include "top_clients.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace headgate::policy {
namespace {

std::vector<TopClient> highest(std::vector<TopClient> clients, uint64_t TopClient::* field,
                               size_t count) {
  std::erase_if(clients, [&](const TopClient& client) { return client.*field == 0; });
  std::sort(clients.begin(), clients.end(), [&](const TopClient& a, const TopClient& b) {
    return std::pair(b.*field, a.client) < std::pair(a.*field, b.client);
  });
  clients.resize(std::min(count, clients.size()));
  return clients;
}

}  // namespace

void FrequentClients::add(base::Address client, uint64_t weight) {
  counts_[client] += weight;
  if (counts_.size() <= capacity) return;
  std::vector<uint64_t> values;
  values.reserve(counts_.size());
  for (const auto& entry : counts_) values.push_back(entry.second);
  std::nth_element(values.begin(), values.begin() + capacity / 2, values.end());
  const uint64_t median = values[capacity / 2];
  std::erase_if(counts_, [&](const auto& entry) { return entry.second <= median; });
  for (auto& entry : counts_) entry.second -= median;
}

void TopClients::advance(base::Instant now) {
  const int64_t minute = now.time_since_epoch() / std::chrono::minutes(1);
  if (minute <= minute_) return;
  minutes_[1] = std::exchange(minutes_[0], {});
  if (minute > minute_ + 1) minutes_[1] = {};
  minute_ = minute;
}

void TopClients::add(const ClientSample& sample) {
  minutes_[0].requests.add(sample.client.network(), sample.weight);
  if (sample.refused) minutes_[0].refused.add(sample.client.network(), sample.weight);
}

Top TopClients::top(size_t count) const {
  std::map<base::Address, TopClient> merged;
  for (const Minute& minute : minutes_) {
    for (const auto& [client, n] : minute.requests.counts()) merged[client].requests += n;
    for (const auto& [client, n] : minute.refused.counts()) merged[client].refused += n;
  }
  std::vector<TopClient> clients;
  clients.reserve(merged.size());
  for (const auto& [address, counts] : merged) {
    const base::Prefix prefix{address, static_cast<uint8_t>(address.is_v4() ? 128 : 64)};
    clients.push_back({prefix, std::max(counts.requests, counts.refused), counts.refused});
  }
  return {highest(clients, &TopClient::requests, count),
          highest(clients, &TopClient::refused, count)};
}

}  // namespace headgate::policy
