#pragma once

#include <deque>
#include <set>
#include <span>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"
#include "headgate/bpf/drops.hpp"
#include "headgate/bpf/program.hpp"
#include "headgate/net/frame.hpp"
#include "headgate/policy/bans.hpp"

namespace headgate::bpf {

/// The XDP program of one port. It gives frames to the workers' sockets while its lease lasts, and
/// on the outside port it first drops denied and banned sources.
///
/// Its lists only do sooner what the engine does anyway. So an entry that the kernel has no room
/// for is left out, and nothing is ever dropped here that the engine would let through.
class XdpFilter {
 public:
  /// Loads it, attached to nothing. Throws base::Failure.
  explicit XdpFilter(net::Side side);
  /// One that leaves frames to the kernel, and drops sources only while its lease lasts.
  static XdpFilter for_guard();

  [[nodiscard]] const Program& program() const { return program_; }

  /// The AF_XDP socket of each queue. Throws base::Failure.
  void set_sockets(std::span<const int> sockets);
  /// After this time frames go to the bypass, so a frozen process does not cut the traffic.
  /// Like drops(), it may be called from any thread.
  void lease_until(base::Instant end) const;
  [[nodiscard]] Drops drops() const;

  /// Call every 10 to 100 ms, from one thread at a time. Each change is a system call, so a large
  /// batch of bans or denied prefixes is spread over several calls.
  void apply(const policy::BlockChanges& changes);

  /// Replaces both lists. A spared source is never dropped for a ban.
  void set_lists(std::span<const base::Prefix> denied, std::span<const base::Prefix> spared);
  /// The lists then apply to the client inside these senders' tunnels.
  void set_balancers(std::span<const base::Prefix> balancers);
  /// False if it was left out.
  bool ban(const base::Prefix& prefix, base::Instant until);
  void unban(const base::Prefix& prefix);
  void forget_bans();

 private:
  using Change = policy::BlockChanges::Change;

  explicit XdpFilter(Program program);

  void queue_denied(std::vector<base::Prefix> denied);
  void write_denied(size_t at_most);
  void set_spared(std::span<const base::Prefix> spared);
  void change_exemption(const Change& change);

  Program program_;
  int lease_map_;
  int drops_map_;
  int clients_map_;
  int prefixes_map_;
  std::vector<base::Prefix> denied_;  // In order: what the map holds once the queue is empty.
  std::deque<Change> queued_denied_;
  std::deque<Change> queued_bans_;
  std::set<base::Prefix> exempted_;  // They share a map with the spared.
  std::set<base::Prefix> spared_;
  std::set<base::Prefix> balancers_;
  bool spared_complete_ = true;  // Bans are mirrored only while this holds.
};

}  // namespace headgate::bpf
