#include "port_pair.hpp"

#include <spdlog/spdlog.h>

#include "device_port.hpp"
#include "headgate/base/error.hpp"
#include "interface_port.hpp"
#include "xdp_port.hpp"

namespace headgate::dpdk {

PortPair::PortPair(const config::Config& config, unsigned workers, rte_mempool* pool,
                   XdpHooks& hooks)
    : ends_{End{config.ports->outside}, End{config.ports->inside}} {
  using Kind = config::Port::Kind;
  const std::array<PortSetup, 2> setups{
      PortSetup{config.file + ": ports.outside", ends_[0].named, config.dpdk, pool, workers},
      PortSetup{config.file + ": ports.inside", ends_[1].named, config.dpdk, pool, workers}};
  std::array<uint16_t, 2> devices{};
  for (size_t i = 0; i < 2; ++i) {
    if (!is_interface(setups[i].port)) devices[i] = find_device(setups[i], setups[i].port.name);
  }
  if (workers > 1 && setups[0].port.kind == Kind::pci && setups[1].port.kind == Kind::pci) {
    rss_entries_ = common_rss_entries(devices[0], devices[1], workers);
  }
  for (size_t i = 0; i < 2; ++i) {
    if (setups[i].port.kind == Kind::af_xdp) {
      ends_[i].port = std::make_unique<XdpPort>(setups[i], static_cast<net::Side>(i), hooks);
    } else if (setups[i].port.kind == Kind::af_packet) {
      ends_[i].port = std::make_unique<PacketPort>(setups[i]);
    } else {
      ends_[i].port = std::make_unique<DevicePort>(setups[i], devices[i], rss_entries_ != 0);
    }
  }
}

void PortPair::watch_links(base::Instant now) {
  const std::scoped_lock lock(mutex_);
  for (End& each : ends_) {
    if (each.port->was_replaced()) {
      throw base::Failure(
          fmt::format("{} was deleted and made anew; start Headgate again", each.named.name));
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
  if (held_) end(*held_).port->set_link(true);
  held_ = side;
  if (side && end(*side).port->set_link(false)) {
    spdlog::warn("{}: held down until {} has a link again", end(*side).named.name,
                 end(opposite(*side)).named.name);
  }
}

PortReport PortPair::report(net::Side side) const {
  constexpr std::array drivers{"af_xdp", "af_packet", "pci", "vdev"};  // As in config::Port::Kind.
  const std::scoped_lock lock(mutex_);
  const End& asked = end(side);
  return {.name = asked.named.name,
          .driver = drivers.at(static_cast<size_t>(asked.named.kind)),
          .link_up = asked.port->has_link(),
          .rx_missed = asked.port->missed(),
          .tx_dropped = asked.port->unsent(),
          .buffer_shortages = asked.port->buffer_shortages()};
}

}  // namespace headgate::dpdk
