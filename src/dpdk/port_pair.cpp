#include "port_pair.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "device_port.hpp"
#include "headgate/base/error.hpp"
#include "interface_port.hpp"
#include "xdp_port.hpp"

namespace headgate::dpdk {

PortPair::PortPair(const config::Config& config, unsigned workers, rte_mempool* pool,
                   XdpHooks& hooks, const WhileWorkersPause& while_workers_pause)
    : ends_{End{config.ports->outside}, End{config.ports->inside}} {
  using Kind = config::Port::Kind;
  const std::array<PortSetup, 2> setups{PortSetup{config.file + ": ports.outside", ends_[0].named,
                                                  config.dpdk, pool, workers, while_workers_pause},
                                        PortSetup{config.file + ": ports.inside", ends_[1].named,
                                                  config.dpdk, pool, workers, while_workers_pause}};
  std::array<uint16_t, 2> devices{};
  for (size_t i = 0; i < 2; ++i) {
    if (!is_interface(setups[i].port)) devices[i] = find_device(setups[i], setups[i].port.name);
  }
  const auto can_spread = [&](size_t i) {
    return setups[i].port.kind == Kind::pci && offers_rss(devices[i], workers);
  };
  const bool try_rss = workers > 1 && can_spread(0) && can_spread(1);
  for (size_t i = 0; i < 2; ++i) {
    if (setups[i].port.kind == Kind::af_xdp) {
      ends_[i].port = std::make_unique<XdpPort>(setups[i], static_cast<net::Side>(i), hooks);
    } else if (setups[i].port.kind == Kind::af_packet) {
      ends_[i].port = std::make_unique<PacketPort>(setups[i]);
    } else {
      ends_[i].port = std::make_unique<DevicePort>(setups[i], devices[i], try_rss);
    }
  }
}

unsigned PortPair::rss_entries() const {
  const unsigned entries = ends_[0].port->rss_entries();
  return entries == ends_[1].port->rss_entries() ? entries : 0;
}

void PortPair::log_modes() const {
  for (const End& each : ends_) {
    spdlog::info("{}: {}, receive queues: {}, transmit queues: {}", each.named.name,
                 each.port->description(), each.port->receive_queues().size(),
                 each.port->transmit_queues().size());
  }
}

void PortPair::watch_links(base::Instant now) {
  const std::scoped_lock lock(mutex_);
  for (End& each : ends_) {
    if (const auto fault = each.port->fatal_fault()) throw base::Failure(*fault);
    const bool promiscuous = each.port->is_promiscuous();
    if (std::exchange(each.was_promiscuous, promiscuous) && !promiscuous) {
      spdlog::warn(
          "{0}: no longer promiscuous, so unicast frames do not cross; "
          "run `ip link set {0} promisc on`",
          each.named.name);
    }
    const bool has_link = each.port->has_link();
    if (has_link == each.had_link) continue;
    each.had_link = has_link;
    spdlog::log(has_link ? spdlog::level::info : spdlog::level::warn, "{}: link is {}",
                each.named.name, has_link ? "up" : "down");
  }
  hold_down(relay_.update({ends_[0].had_link, ends_[1].had_link}, now));
}

void PortPair::release_link() {
  const std::scoped_lock lock(mutex_);
  hold_down(std::nullopt);
}

void PortPair::hold_down(std::optional<net::Side> side) {
  if (side == held_) return;
  if (held_ && driver_holds_it_) end(*held_).port->set_link(true);
  held_ = side;
  if (!side) return;
  const std::string& name = end(*side).named.name;
  const std::string& lost = end(opposite(*side)).named.name;
  driver_holds_it_ = end(*side).port->set_link(false);
  if (driver_holds_it_) {
    spdlog::warn("{}: held down until {} has a link again", name, lost);
  } else {
    spdlog::warn("{}: cannot be held down, so its neighbour does not learn that {} has no link",
                 name, lost);
  }
}

PortReport PortPair::report(net::Side side) const {
  constexpr std::array drivers{"af_xdp", "af_packet", "pci", "vdev"};  // As in config::Port::Kind.
  const std::scoped_lock lock(mutex_);
  const End& asked = end(side);
  return {.name = asked.named.name,
          .driver = drivers.at(static_cast<size_t>(asked.named.kind)),
          .link_up = asked.port->has_link(),
          .promiscuous = asked.port->is_promiscuous(),
          .rx_missed = asked.port->missed(),
          .tx_dropped = asked.port->unsent(),
          .buffer_shortages = asked.port->buffer_shortages()};
}

}  // namespace headgate::dpdk
