#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "headgate/dpdk/dataplane.hpp"
#include "headgate/dpdk/xdp_hooks.hpp"
#include "link_relay.hpp"
#include "port.hpp"

namespace headgate::dpdk {

/// Both ports, open, and the link state that passes between them. Any thread may use it.
class PortPair {
 public:
  /// Throws base::Failure.
  PortPair(const config::Config& config, unsigned workers, rte_mempool* pool, XdpHooks& hooks,
           const WhileWorkersPause& while_workers_pause);
  ~PortPair() { release_link(); }
  PortPair(const PortPair&) = delete;
  PortPair& operator=(const PortPair&) = delete;

  [[nodiscard]] const Port& operator[](net::Side side) const { return *end(side).port; }
  /// The size of both RSS tables. Zero unless the ports steer by symmetric RSS.
  [[nodiscard]] unsigned rss_entries() const;
  /// Logs how each port was opened.
  void log_modes() const;

  /// Logs changes of link and mode, and passes link loss on. Throws base::Failure if a port is gone
  /// for good.
  void watch_links(base::Instant now);
  /// Brings up a port that was held down, for nobody will when the other's link returns.
  void release_link();

  /// All but the counts that the workers keep.
  [[nodiscard]] PortReport report(net::Side side) const;

 private:
  struct End {
    config::Port named;
    std::unique_ptr<Port> port;
    bool had_link = true;
    bool was_promiscuous = true;
  };

  [[nodiscard]] const End& end(net::Side side) const { return ends_[static_cast<size_t>(side)]; }
  void hold_down(std::optional<net::Side> side);

  mutable std::mutex mutex_;
  std::array<End, 2> ends_;
  LinkRelay relay_{base::read_clocks().mono};
  std::optional<net::Side> held_;
  bool driver_holds_it_ = false;
};

}  // namespace headgate::dpdk
