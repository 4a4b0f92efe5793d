#include "device_port.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_pci.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <string_view>
#include <utility>

#include "eal.hpp"
#include "headgate/base/error.hpp"
#include "sizes.hpp"
#include "steering.hpp"

namespace headgate::dpdk {
namespace {

constexpr uint64_t rss_required = RTE_ETH_RSS_NONFRAG_IPV4_TCP | RTE_ETH_RSS_NONFRAG_IPV6_TCP;
constexpr uint64_t rss_wanted = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;

rte_eth_dev_info device_info(uint16_t device) {
  rte_eth_dev_info info{};
  return rte_eth_dev_info_get(device, &info) == 0 ? info : rte_eth_dev_info{};
}

/// The name by which its bus knows it.
std::string bus_name(const std::string& description) {
  std::string name = description.substr(0, description.find(','));
  rte_pci_addr address{};
  if (rte_pci_addr_parse(name.c_str(), &address) != 0) return name;
  std::array<char, PCI_PRI_STR_SIZE> canonical{};
  rte_pci_device_name(&address, canonical.data(), canonical.size());
  return canonical.data();
}

/// The most that rte_eth_dev_configure() accepts.
unsigned largest_mtu(const rte_eth_dev_info& info) {
  if (info.max_mtu != UINT16_MAX && info.max_rx_pktlen > info.max_mtu) return info.max_mtu;
  return std::min<unsigned>(info.max_mtu,
                            info.max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
}

bool is_driven_by(const rte_eth_dev_info& info, std::string_view driver) {
  return info.driver_name != nullptr && driver == info.driver_name;
}

struct QueueCounts {
  uint16_t receive;
  uint16_t transmit;
};

QueueCounts count_queues(const PortSetup& setup, const rte_eth_dev_info& info, bool rss) {
  if (setup.port.kind == config::Port::Kind::pci) {
    const uint16_t transmit = std::min<uint16_t>(setup.workers, info.max_tx_queues);
    if (rss) return {static_cast<uint16_t>(setup.workers), transmit};
    // virtio turns its queues on in pairs, and the host may then deliver to any of them.
    return {is_driven_by(info, "net_virtio") ? transmit : uint16_t{1}, transmit};
  }
  // A vdev's arguments decide how many it has, and any of them may receive.
  if (is_driven_by(info, "net_af_xdp")) return {info.max_rx_queues, info.max_tx_queues};
  return {std::max<uint16_t>(info.nb_rx_queues, 1), std::max<uint16_t>(info.nb_tx_queues, 1)};
}

/// The checksum offloads to ask for. A hypervisor's NIC gets none: it would then hand over frames
/// whose checksums nobody has written, and those cannot be forwarded.
uint64_t checksum_offloads(const rte_eth_dev_info& info) {
  constexpr std::array paravirtual{"net_virtio", "net_vmxnet3", "net_netvsc"};
  const auto drives_it = [&](const char* driver) { return is_driven_by(info, driver); };
  return std::ranges::any_of(paravirtual, drives_it)
             ? 0
             : info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_CHECKSUM;
}

/// i40e overwrites its configured "autonegotiate" with a list of speeds when it starts, so its
/// set_link_up() turns autonegotiation off. Only a new configuration brings that back.
bool needs_restart_to_negotiate(const rte_eth_dev_info& info) {
  return is_driven_by(info, "net_i40e");
}

int spread_evenly(uint16_t device, uint16_t table_size, unsigned queues) {
  std::vector<rte_eth_rss_reta_entry64> table(table_size / RTE_ETH_RETA_GROUP_SIZE + 1);
  for (unsigned i = 0; i < table_size; ++i) {
    rte_eth_rss_reta_entry64& group = table[i / RTE_ETH_RETA_GROUP_SIZE];
    group.mask |= uint64_t{1} << i % RTE_ETH_RETA_GROUP_SIZE;
    group.reta[i % RTE_ETH_RETA_GROUP_SIZE] = i % queues;
  }
  return rte_eth_dev_rss_reta_update(device, table.data(), table_size);
}

}  // namespace

void PortSetup::check(int result, const char* attempt) const {
  const std::string cause = CapturedOutput::cause(result);  // Also forgets what a success printed.
  if (result >= 0) return;
  const bool is_vdev = port.kind == config::Port::Kind::vdev;
  throw base::Failure(
      fmt::format("{}: cannot {} {}: {}; {}", place, attempt, port.name, cause,
                  is_vdev ? "check the device's arguments and its peer" : "try `headgate doctor`"));
}

uint16_t find_device(const PortSetup& setup, const std::string& description) {
  if (setup.port.kind != config::Port::Kind::pci) {
    CapturedOutput::cause(0);
    errno = 0;  // The AF_XDP driver reads it after a call that succeeded.
    setup.check(rte_dev_probe(description.c_str()), "open");
  }
  const std::string name = bus_name(description);
  uint16_t device = 0;
  RTE_ETH_FOREACH_DEV(device) {
    const rte_device* found = device_info(device).device;
    if (found != nullptr && name == rte_dev_name(found)) return device;
  }
  throw base::Failure(
      fmt::format("{}: cannot find an Ethernet port at {}: {}; install its DPDK driver (all are in "
                  "librte-meta-net), check its arguments, or try `headgate doctor`",
                  setup.place, setup.port.name, CapturedOutput::cause(ENODEV)));
}

// The size of the RSS table is not asked for here: bnxt and vmxnet3 know it only once configured.
bool offers_rss(uint16_t device, unsigned workers) {
  const rte_eth_dev_info info = device_info(device);
  return (info.flow_type_rss_offloads & rss_required) == rss_required && info.hash_key_size > 0 &&
         info.max_rx_queues >= workers;
}

DevicePort::DevicePort(PortSetup setup, uint16_t device, bool try_rss)
    : setup_(std::move(setup)),
      rss_key_(symmetric_rss_key(device_info(device).hash_key_size)),
      device_{device},
      asks_for_rss_(try_rss) {
  const rte_eth_dev_info info = device_info(device);
  // Several vdevs report 1500 and carry whatever fits a buffer.
  if (is_pci() && largest_mtu(info) < setup_.dpdk.mtu) {
    throw base::Failure(fmt::format("{}: {} takes an MTU of at most {}; lower dpdk.mtu",
                                    setup_.place, setup_.port.name, largest_mtu(info)));
  }
  // Some take only a power of two of receive queues.
  if (asks_for_rss_ && configure() < 0) asks_for_rss_ = false;
  const QueueCounts queues = count_queues(setup_, info, asks_for_rss_);
  for (uint16_t i = 0; i < queues.receive; ++i) receive_queues_.push_back({device, i});
  for (uint16_t i = 0; i < queues.transmit; ++i) transmit_queues_.push_back({device, i});
  start();
  // mlx4 and mlx5 leave their link as the kernel, or a crash during a link loss, left it.
  if (is_pci() && !has_link() && !needs_restart_to_negotiate(info)) rte_eth_dev_set_link_up(device);
}

int DevicePort::configure() {
  const rte_eth_dev_info info = device_info(device_.id);
  rte_eth_conf conf{};  // No offload that changes a frame: they cross as they came, tags and all.
  conf.rxmode.mtu = std::min(setup_.dpdk.mtu + two_tags_bytes, largest_mtu(info));
  conf.rxmode.offloads = is_pci() ? checksum_offloads(info) : 0;
  if (asks_for_rss_) {
    conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    conf.rx_adv_conf.rss_conf.rss_key = rss_key_.data();
    conf.rx_adv_conf.rss_conf.rss_key_len = rss_key_.size();
    conf.rx_adv_conf.rss_conf.rss_hf = info.flow_type_rss_offloads & rss_wanted;
  }
  const QueueCounts queues = count_queues(setup_, info, asks_for_rss_);
  return rte_eth_dev_configure(device_.id, queues.receive, queues.transmit, &conf);
}

void DevicePort::start() {
  const uint16_t device = device_.id;
  setup_.check(configure(), "configure");
  uint16_t receive_ring = std::bit_ceil(setup_.dpdk.descriptors);
  uint16_t transmit_ring = receive_ring;
  setup_.check(rte_eth_dev_adjust_nb_rx_tx_desc(device, &receive_ring, &transmit_ring),
               "size the queues of");
  const auto node = static_cast<unsigned>(setup_.pool->socket_id);
  for (const Queue& queue : receive_queues_) {
    setup_.check(
        rte_eth_rx_queue_setup(device, queue.index, receive_ring, node, nullptr, setup_.pool),
        "set up a receive queue of");
  }
  for (const Queue& queue : transmit_queues_) {
    setup_.check(rte_eth_tx_queue_setup(device, queue.index, transmit_ring, node, nullptr),
                 "set up a transmit queue of");
  }
  setup_.check(rte_eth_dev_start(device), "start");

  const uint16_t entries = asks_for_rss_ ? device_info(device).reta_size : 0;
  const bool spread =
      entries >= setup_.workers && spread_evenly(device, entries, setup_.workers) == 0;
  rss_entries_ = spread ? entries : 0;

  const int promiscuous = rte_eth_promiscuous_enable(device);
  if (is_pci() || promiscuous != -ENOTSUP) setup_.check(promiscuous, "set promiscuous mode on");
  rte_eth_allmulticast_enable(device);  // For the few drivers where the other does not imply it.
}

void DevicePort::restart() {
  try {
    setup_.check(rte_eth_dev_stop(device_.id), "stop");
    start();
  } catch (const base::Failure& failure) {
    fault_ = failure.what();
  }
}

DevicePort::Device::~Device() {
  if (rte_eth_dev_stop(id) == 0) rte_eth_dev_close(id);
}

std::string DevicePort::description() const {
  const rte_eth_dev_info info = device_info(device_.id);
  const bool offloads = is_pci() && (checksum_offloads(info) & RTE_ETH_RX_OFFLOAD_TCP_CKSUM) != 0;
  return fmt::format("{}, checksum offload {}", info.driver_name, offloads ? "on" : "off");
}

bool DevicePort::has_link() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(device_.id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

// A vdev without the mode has no address filter either.
bool DevicePort::is_promiscuous() const {
  return !is_pci() || rte_eth_promiscuous_get(device_.id) == 1;
}

bool DevicePort::set_link(bool up) {
  if (!up) return rte_eth_dev_set_link_down(device_.id) == 0;
  if (!needs_restart_to_negotiate(device_info(device_.id))) {
    return rte_eth_dev_set_link_up(device_.id) == 0;
  }
  setup_.while_workers_pause([this] { restart(); });
  return !fault_;
}

uint64_t DevicePort::missed() {
  rte_eth_stats stats{};
  return rte_eth_stats_get(device_.id, &stats) == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

}  // namespace headgate::dpdk
