#pragma once

#include <memory>

#include "headgate/bpf/drops.hpp"
#include "headgate/config/config.hpp"
#include "headgate/dpdk/dataplane.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/state/state_directory.hpp"

namespace headgate::main {

/// The appliance's place on the wire: the dataplane, the kernel hooks around its AF_XDP ports, and
/// a watchdog thread that ends the process with status 1 when a worker stalls.
class Wire {
 public:
  struct Options {
    bool force = false;  ///< Take an interface even though it carries the host's addresses.
  };

  /// `policy` needs dpdk::worker_cpus(config).size() workers. Block signals first: this starts
  /// threads. The caller ends up off the workers' CPUs, and so do the threads that it starts later.
  /// Throws base::Failure or base::BadInput.
  Wire(const config::Config& config, policy::Policy& policy, const state::StateDirectory& state_dir,
       const Options& options);
  ~Wire();

  /// Takes up the saved connections. Frames go through the workers when it returns.
  void start();
  /// Hands the traffic to the bypass, stops the workers, and saves the connections if the state_dir
  /// keeps state. The destructor does so too.
  void stop();

  /// Call about every 100 ms, and after a reload, ban or unban, from one thread: passes link loss
  /// on, and mirrors the policy's address lists and bans into XDP.
  void tick();

  /// Both may be used from any thread.
  [[nodiscard]] const dpdk::Dataplane& dataplane() const;
  [[nodiscard]] bpf::Drops xdp_drops() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace headgate::main
