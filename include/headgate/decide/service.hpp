#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "headgate/decide/stats.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::decide {

/// Answers TLS terminators that ask about their requests, from construction to destruction. Each of
/// its threads is one of the policy's workers, and sleeps while nobody asks.
class Service {
 public:
  struct Listener {
    Protocol protocol;
    int socket;  ///< Listening, not blocking, and open for as long as the service lasts.
  };

  struct Options {
    std::vector<Listener> listeners;
    unsigned first_worker = 0;
    unsigned threads = 1;
    /// Called by a thread before it sends refusals that may have earned a ban. Must not block.
    std::function<void()> on_strikes = [] {};
  };

  /// Block signals first. Throws base::Failure.
  Service(policy::Policy& policy, const Options& options);
  /// Closes the connections, and ends the requests that were open on them.
  ~Service();

  /// From any thread.
  [[nodiscard]] Stats stats() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headgate::decide
