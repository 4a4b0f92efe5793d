#pragma once

#include <array>
#include <cstdint>
#include <map>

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

/// The frequent clients of a stream, in bounded memory (Misra and Gries, purged by the median).
/// A count is never too high, and too low by at most 2/capacity of the stream.
class FrequentClients {
 public:
  void add(base::Address client, uint64_t weight);
  [[nodiscard]] const std::map<base::Address, uint64_t>& counts() const { return counts_; }

 private:
  static constexpr size_t capacity = 2048;
  std::map<base::Address, uint64_t> counts_;
};

/// The heaviest and the most refused clients of this minute and the one before.
class TopClients {
 public:
  void advance(base::Instant now);
  void add(const ClientSample& sample);
  [[nodiscard]] Top top(size_t count) const;

 private:
  struct Minute {
    FrequentClients requests;
    FrequentClients refused;
  };

  std::array<Minute, 2> minutes_;  // The present one first.
  int64_t minute_ = 0;
};

}  // namespace headgate::policy
