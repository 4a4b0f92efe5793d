#pragma once

#include <sys/types.h>

#include <cstddef>
#include <mutex>
#include <vector>

#include "headgate/control/protocol.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::control {

Json run_ban(policy::Policy& policy, const Fields& fields, uid_t caller);
Json run_unban(policy::Policy& policy, const Fields& fields, uid_t caller);

/// Lists the bans in pages, so that no reply is large. A page goes on after the address that the
/// last one ended with, in a copy of the list that is made for each first page.
class BanPages {
 public:
  static constexpr size_t page_size = 5000;

  Json page(const policy::Policy& policy, const Fields& fields);
  /// Frees the copy of a listing that was given up. Any thread may call it.
  void expire(base::Instant now);

 private:
  std::mutex mutex_;
  std::vector<policy::Ban> bans_;
  base::Instant last_used_;
};

}  // namespace headgate::control
