#include "device_port.hpp"

#include <fmt/core.h>
#include <rte_dev.h>
#include <rte_pci.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <string_view>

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

struct QueueCounts {
  uint16_t receive;
  uint16_t transmit;
};

QueueCounts count_queues(const PortSetup& setup, const rte_eth_dev_info& info, bool rss) {
  if (setup.port.kind == config::Port::Kind::pci) {
    return {static_cast<uint16_t>(rss ? setup.workers : 1),
            std::min<uint16_t>(setup.workers, info.max_tx_queues)};
  }
  // A vdev's arguments decide how many it has, and any of them may receive.
  if (std::string_view(info.driver_name) == "net_af_xdp") {
    return {info.max_rx_queues, info.max_tx_queues};
  }
  return {std::max<uint16_t>(info.nb_rx_queues, 1), std::max<uint16_t>(info.nb_tx_queues, 1)};
}

std::vector<uint8_t> symmetric_key(size_t bytes) {
  std::vector<uint8_t> key(bytes);
  for (size_t i = 0; i < bytes; ++i) key[i] = i % 2 == 0 ? rss_key_word >> 8 : rss_key_word & 0xff;
  return key;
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
  setup.check(-ENODEV, "find an Ethernet port at");
  return RTE_MAX_ETHPORTS;
}

unsigned common_rss_entries(uint16_t outside, uint16_t inside, unsigned workers) {
  const auto capable = [&](const rte_eth_dev_info& info) {
    return (info.flow_type_rss_offloads & rss_required) == rss_required && info.hash_key_size > 0 &&
           info.reta_size >= workers && info.max_rx_queues >= workers;
  };
  const rte_eth_dev_info a = device_info(outside);
  const rte_eth_dev_info b = device_info(inside);
  const bool alike = capable(a) && capable(b) && std::string_view(a.driver_name) == b.driver_name &&
                     a.flow_type_rss_offloads == b.flow_type_rss_offloads &&
                     a.reta_size == b.reta_size;
  return alike ? a.reta_size : 0;
}

DevicePort::DevicePort(const PortSetup& setup, uint16_t device, bool symmetric_rss)
    : device_{device} {
  const rte_eth_dev_info info = device_info(device);
  const bool is_pci = setup.port.kind == config::Port::Kind::pci;
  rte_eth_conf conf{};  // No offloads: frames must cross as they came, tags and all.
  conf.rxmode.mtu = std::min(setup.dpdk.mtu + two_tags_bytes, largest_mtu(info));
  // Several vdevs report 1500 and carry whatever fits a buffer.
  if (is_pci && conf.rxmode.mtu < setup.dpdk.mtu) {
    throw base::Failure(fmt::format("{}: {} takes an MTU of at most {}; lower dpdk.mtu",
                                    setup.place, setup.port.name, conf.rxmode.mtu));
  }
  std::vector<uint8_t> key = symmetric_key(info.hash_key_size);
  if (symmetric_rss) {
    conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
    conf.rx_adv_conf.rss_conf.rss_key = key.data();
    conf.rx_adv_conf.rss_conf.rss_key_len = key.size();
    conf.rx_adv_conf.rss_conf.rss_hf = info.flow_type_rss_offloads & rss_wanted;
  }
  const QueueCounts queues = count_queues(setup, info, symmetric_rss);
  setup.check(rte_eth_dev_configure(device, queues.receive, queues.transmit, &conf), "configure");

  uint16_t receive_ring = std::bit_ceil(setup.dpdk.descriptors);
  uint16_t transmit_ring = receive_ring;
  setup.check(rte_eth_dev_adjust_nb_rx_tx_desc(device, &receive_ring, &transmit_ring),
              "size the queues of");
  const auto node = static_cast<unsigned>(setup.pool->socket_id);
  for (uint16_t index = 0; index < queues.receive; ++index) {
    setup.check(rte_eth_rx_queue_setup(device, index, receive_ring, node, nullptr, setup.pool),
                "set up a receive queue of");
    receive_queues_.push_back({device, index});
  }
  for (uint16_t index = 0; index < queues.transmit; ++index) {
    setup.check(rte_eth_tx_queue_setup(device, index, transmit_ring, node, nullptr),
                "set up a transmit queue of");
    transmit_queues_.push_back({device, index});
  }
  setup.check(rte_eth_dev_start(device), "start");
  if (symmetric_rss)
    setup.check(spread_evenly(device, info.reta_size, setup.workers), "set RSS on");

  const int promiscuous = rte_eth_promiscuous_enable(device);
  if (is_pci || promiscuous != -ENOTSUP) setup.check(promiscuous, "set promiscuous mode on");
  rte_eth_allmulticast_enable(device);  // For the few drivers where the other does not imply it.
}

DevicePort::Device::~Device() {
  if (rte_eth_dev_stop(id) == 0) rte_eth_dev_close(id);
}

bool DevicePort::has_link() const {
  rte_eth_link link{};
  return rte_eth_link_get_nowait(device_.id, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

bool DevicePort::set_link(bool up) {
  return (up ? rte_eth_dev_set_link_up(device_.id) : rte_eth_dev_set_link_down(device_.id)) == 0;
}

uint64_t DevicePort::missed() {
  rte_eth_stats stats{};
  return rte_eth_stats_get(device_.id, &stats) == 0 ? stats.imissed + stats.rx_nombuf : 0;
}

}  // namespace headgate::dpdk
