#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backoff.hpp"
#include "client.hpp"
#include "headgate/policy/access_list.hpp"
#include "layout.hpp"

namespace headgate::redis {

/// Exchanges global bans and exemptions with the fleet, one call at a time. Each call offers what
/// Redis may lack and reads on in its log, so a host that was away catches up by the same path.
class AccessFeed {
 public:
  AccessFeed(Client& client, const Layout& layout, const std::string& host_id,
             policy::AccessList& access);

  /// Returns when to call it again.
  base::Instant step(base::Instant now);
  /// Nothing new is on its way to Redis, as of the last step().
  [[nodiscard]] bool idle() const { return offered_.empty() || !error_.empty(); }
  /// Why the last call failed; empty if it did not.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void send(base::Instant now);
  void on_reply(const ServerReply& reply, base::Instant sent_at);
  void on_failure(const ServerReply& reply, base::Instant now);
  void start_over();

  Client& client_;
  Words keys_;
  policy::AccessList& access_;

  std::optional<base::Duration> clock_offset_;  // From the monotonic clock to Redis's.
  std::vector<policy::AccessEntry> offered_;    // Until Redis has taken them.
  std::string read_from_;                       // An id in the log, as is the next.
  std::string sweep_from_;                      // Where to look for entries that have ended.
  bool caught_up_ = false;
  int64_t serial_ = 0;   // Of the last call.
  int64_t receipt_ = 0;  // The last serial number that Redis is known to have stored.
  base::Instant renew_receipt_at_;

  bool calling_ = false;
  base::Instant poll_at_;
  base::Instant rest_until_;
  Backoff backoff_;
  std::string error_;
  bool warned_ = false;
};

}  // namespace headgate::redis
