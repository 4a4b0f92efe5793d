#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/http/request.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"
#include "server.hpp"

namespace headgate::redis::lab {

/// One host of a fleet: a policy and its sync thread, with the caller as its only worker.
class Appliance {
 public:
  /// A request with an X-Key header, parsed once.
  class Request {
   public:
    explicit Request(const std::string& key, const std::string& path = "/");
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    [[nodiscard]] const policy::Request& get() const { return request_; }

   private:
    std::string bytes_;
    http::RequestHead head_;
    policy::Request request_;
  };

  /// `yaml` is a configuration without `redis`. Waits until Redis has answered or failed.
  Appliance(const config::Redis& settings, const std::string& yaml, uint32_t keys = 20'000);

  /// The first verdict, which may be `wait`. The request must then live until finish().
  policy::Verdict begin(const Request& request);
  /// Resumes all that waits, and returns how many of those were admitted.
  unsigned finish();
  /// How many of `count` requests are admitted, one after another.
  unsigned admitted(unsigned count, const std::string& key, const std::string& path = "/");

  void reload(const std::optional<config::Redis>& settings);
  [[nodiscard]] Health health() const { return sync.health(); }
  [[nodiscard]] bool comes_up() const;
  [[nodiscard]] bool goes_down() const;

 private:
  struct Waiting {
    policy::Request request;
    policy::WaitId id = 0;
  };

  [[nodiscard]] config::Config configure(const std::optional<config::Redis>& settings) const;

  std::string yaml_;
  std::deque<Waiting> waiting_;  // By cookie.

 public:
  policy::Policy policy;
  Sync sync;
};

/// The names of the counters in a server.
Words counters(const Server& redis);
/// The tokens that its token buckets owe in all, to the nearest one.
long tokens_used(const Server& redis);

/// Sends 20 requests for a new key with a limit of ten, each to the host that `turns` names next
/// and after the last has been reconciled, and returns how many are admitted.
unsigned admitted_in_turn(std::array<Appliance*, 2> hosts, const std::string& key,
                          std::string_view turns);

}  // namespace headgate::redis::lab
