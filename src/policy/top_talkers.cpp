#include "top_talkers.hpp"

#include <utility>

namespace headgate::policy {
namespace {

template <class Row, class Item, class Sketch>
void merge(const Sketch& sketch, std::map<Item, Row>& rows) {
  for (const auto& [item, count] : sketch.requests.counts()) rows[item].requests += count;
  for (const auto& [item, count] : sketch.refused.counts()) rows[item].refused += count;
}

/// Equal ones stay in the order of the map.
template <class Row, class Item>
std::vector<Row> highest(const std::map<Item, Row>& all, uint64_t Row::* field, size_t count) {
  std::vector<Row> rows;
  for (auto [item, row] : all) {
    row.requests = std::max(row.requests, row.refused);
    if (row.*field != 0) rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater<>{}, field);
  rows.resize(std::min(count, rows.size()));
  return rows;
}

}  // namespace

void TopTalkers::advance(base::Instant now) {
  const int64_t minute = now.time_since_epoch() / std::chrono::minutes(1);
  if (minute <= minute_) return;
  minutes_[1] = std::exchange(minutes_[0], {});
  if (minute > minute_ + 1) minutes_[1] = {};
  minute_ = minute;
}

void TopTalkers::add(const ClientSample& sample) {
  minutes_[0].clients.add(sample.client.network(), sample.weight, sample.refused);
}

void TopTalkers::add(const KeySample& sample) {
  minutes_[0].keys[sample.rule_id].add({sample.text.data(), sample.size}, sample.weight,
                                       sample.refused);
}

Top TopTalkers::top_clients(size_t count) const {
  std::map<base::Address, TopClient> rows;
  for (const Minute& minute : minutes_) merge(minute.clients, rows);
  for (auto& [address, row] : rows)
    row.client = {address, static_cast<uint8_t>(address.is_v4() ? 128 : 64)};
  return {highest(rows, &TopClient::requests, count), highest(rows, &TopClient::refused, count)};
}

TopKeys TopTalkers::top_keys(uint32_t rule_id, size_t count) const {
  std::map<std::string, TopKey> rows;
  for (const Minute& minute : minutes_) {
    if (const auto sketch = minute.keys.find(rule_id); sketch != minute.keys.end())
      merge(sketch->second, rows);
  }
  for (auto& [key, row] : rows) row.key = key;
  return {{}, highest(rows, &TopKey::requests, count), highest(rows, &TopKey::refused, count)};
}

}  // namespace headgate::policy
