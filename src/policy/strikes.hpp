#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/config.hpp"

namespace headgate::policy {

/// A refusal that counts toward a ban.
struct Strike {
  base::Address client;
  base::Instant time;
  uint32_t rule_id = 0;
};

/// Each client's recent strikes under each rule. When full, it forgets the longest unseen.
class Strikes {
 public:
  explicit Strikes(const base::Hasher& hasher) : hasher_(hasher) {}

  /// True if this one makes `after` within `within`; the client then starts anew.
  bool add(const Strike& strike, const config::Ban& terms);

  [[nodiscard]] uint64_t forgotten() const { return forgotten_; }

 private:
  static constexpr size_t max_clients = 1 << 18;
  static constexpr size_t max_times = 1 << 22;  // Or one client's, if `after` is larger.

  struct Client {
    uint64_t id = 0;
    std::vector<base::Instant> times;
    size_t first_recent = 0;
  };

  void erase(std::list<Client>::iterator client);

  base::Hasher hasher_;
  std::list<Client> clients_;  // The latest seen first.
  std::unordered_map<uint64_t, std::list<Client>::iterator> by_id_;
  size_t times_ = 0;
  uint64_t forgotten_ = 0;
};

}  // namespace headgate::policy
