#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"
#include "headgate/policy/stats.hpp"

namespace headgate::policy {

/// One request that stands for `weight` of them.
struct ClientSample {
  base::Address client;
  uint32_t weight = 0;
  bool refused = false;
};

/// The same, for one rule's key.
struct KeySample {
  uint32_t rule_id = 0;
  uint32_t weight = 0;
  bool refused = false;
  uint8_t size = 0;
  std::array<char, 118> text{};
};

/// The frequent items of a stream, in bounded memory (Misra and Gries, purged by the median).
/// A count is never too high, and too low by at most 2/Capacity of the stream.
template <class Item, size_t Capacity>
class FrequentItems {
 public:
  void add(const Item& item, uint64_t weight) {
    counts_[item] += weight;
    if (counts_.size() <= Capacity) return;
    std::vector<uint64_t> values;
    values.reserve(counts_.size());
    for (const auto& entry : counts_) values.push_back(entry.second);
    std::nth_element(values.begin(), values.begin() + Capacity / 2, values.end());
    const uint64_t median = values[Capacity / 2];
    std::erase_if(counts_, [&](const auto& entry) { return entry.second <= median; });
    for (auto& entry : counts_) entry.second -= median;
  }
  [[nodiscard]] const std::map<Item, uint64_t>& counts() const { return counts_; }

 private:
  std::map<Item, uint64_t> counts_;
};

/// The heaviest and the most refused clients, and keys of each rule, of this minute and the last.
class TopTalkers {
 public:
  void advance(base::Instant now);
  void add(const ClientSample& sample);
  void add(const KeySample& sample);

  [[nodiscard]] Top top_clients(size_t count) const;
  /// Without the rule's name.
  [[nodiscard]] TopKeys top_keys(uint32_t rule_id, size_t count) const;

 private:
  template <class Item, size_t Capacity>
  struct Sketch {
    void add(const Item& item, uint64_t weight, bool is_refused) {
      requests.add(item, weight);
      if (is_refused) refused.add(item, weight);
    }

    FrequentItems<Item, Capacity> requests;
    FrequentItems<Item, Capacity> refused;
  };

  struct Minute {
    Sketch<base::Address, 2048> clients;
    std::map<uint32_t, Sketch<std::string, 512>> keys;
  };

  std::array<Minute, 2> minutes_;  // The present one first.
  int64_t minute_ = 0;
};

}  // namespace headgate::policy
