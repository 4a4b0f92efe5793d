#include "headgate/dpdk/interface.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <vector>

#include "headgate/base/address.hpp"

namespace headgate::dpdk {
namespace {

int call(const base::Descriptor& socket, const std::string& name, unsigned long request,
         ifreq& argument) {
  name.copy(argument.ifr_name, IFNAMSIZ - 1);
  return ioctl(socket.get(), request, &argument) == 0 ? 0 : errno;
}

ifreq ask(const base::Descriptor& socket, const std::string& name, unsigned long request) {
  ifreq answer{};
  call(socket, name, request, answer);
  return answer;
}

template <class Answer>
std::optional<Answer> ask_ethtool(const base::Descriptor& socket, const std::string& name,
                                  uint32_t command) {
  Answer answer{.cmd = command};
  ifreq argument{};
  argument.ifr_data = reinterpret_cast<char*>(&answer);
  return call(socket, name, SIOCETHTOOL, argument) == 0 ? std::optional(answer) : std::nullopt;
}

/// For the commands whose header is followed by an array. Empty if the driver refuses.
template <class Element, class Header>
std::vector<Element> ask_ethtool_array(const base::Descriptor& socket, const std::string& name,
                                       const Header& header, size_t count) {
  std::vector<char> bytes(sizeof header + count * sizeof(Element));
  std::memcpy(bytes.data(), &header, sizeof header);
  ifreq argument{};
  argument.ifr_data = bytes.data();
  if (count == 0 || call(socket, name, SIOCETHTOOL, argument) != 0) return {};
  std::vector<Element> elements(count);
  std::memcpy(elements.data(), bytes.data() + sizeof header, count * sizeof(Element));
  return elements;
}

/// The bit that stands for `word` among the features or private flags, which go by name.
std::optional<unsigned> bit_named(const base::Descriptor& socket, const std::string& name,
                                  ethtool_stringset set, std::string_view word) {
  const auto counts = ask_ethtool_array<uint32_t>(
      socket, name, ethtool_sset_info{.cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1ULL << set}, 1);
  if (counts.empty()) return {};
  using Word = std::array<char, ETH_GSTRING_LEN>;
  const auto words = ask_ethtool_array<Word>(
      socket, name, ethtool_gstrings{.cmd = ETHTOOL_GSTRINGS, .string_set = set, .len = counts[0]},
      counts[0]);
  const auto found = std::ranges::find(words, word, [](const Word& each) {
    return std::string_view(each.data(), strnlen(each.data(), each.size()));
  });
  return found == words.end() ? std::nullopt : std::optional<unsigned>(found - words.begin());
}

bool has_feature(const base::Descriptor& socket, const std::string& name, std::string_view word) {
  const auto bit = bit_named(socket, name, ETH_SS_FEATURES, word);
  if (!bit) return false;
  const uint32_t count = *bit / 32 + 1;
  const auto blocks = ask_ethtool_array<ethtool_get_features_block>(
      socket, name, ethtool_gfeatures{.cmd = ETHTOOL_GFEATURES, .size = count}, count);
  return !blocks.empty() && (blocks.back().active >> *bit % 32 & 1) != 0;
}

int set_flag(const base::Descriptor& socket, const std::string& name, short flag, bool on) {
  ifreq argument{};
  if (const int error = call(socket, name, SIOCGIFFLAGS, argument); error != 0) return error;
  if (((argument.ifr_flags & flag) != 0) == on) return 0;
  argument.ifr_flags ^= flag;
  return call(socket, name, SIOCSIFFLAGS, argument);
}

void add_stacked_on(const std::string& name, std::set<std::string>& names) {
  if (!names.insert(name).second) return;
  const std::filesystem::path folder = "/sys/class/net/" + name;
  // After nsenter or unshare, sysfs still shows the namespace of whoever mounted it.
  unsigned index = 0;
  if (!(std::ifstream(folder / "ifindex") >> index) || index != if_nametoindex(name.c_str()))
    return;
  constexpr std::string_view link = "upper_";
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string file = entry.path().filename();
    if (file.starts_with(link)) add_stacked_on(file.substr(link.size()), names);
  }
}

std::optional<base::Address> routable(const sockaddr* address) {
  if (address == nullptr) return {};
  if (address->sa_family == AF_INET) {
    return base::Address::v4(ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr));
  }
  if (address->sa_family != AF_INET6) return {};
  const in6_addr& v6 = reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr;
  if (IN6_IS_ADDR_LINKLOCAL(&v6)) return {};
  return base::Address::v6(v6.s6_addr);
}

}  // namespace

Interface::Interface(std::string name, int index)
    : name_(std::move(name)),
      index_(index),
      socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {}

std::optional<Interface> Interface::find(const std::string& name) {
  const unsigned index = if_nametoindex(name.c_str());
  std::array<char, IF_NAMESIZE> own_name{};  // An alternative name finds it too.
  if (index == 0 || if_indextoname(index, own_name.data()) == nullptr) return {};
  return Interface(own_name.data(), static_cast<int>(index));
}

bool Interface::is_ethernet() const {
  return ask(socket_, name_, SIOCGIFHWADDR).ifr_hwaddr.sa_family == ARPHRD_ETHER;
}

bool Interface::is_up() const {
  return (ask(socket_, name_, SIOCGIFFLAGS).ifr_flags & IFF_UP) != 0;
}

bool Interface::has_link() const {
  // The driver knows at once; IFF_RUNNING follows up to a second later.
  const auto link = ask_ethtool<ethtool_value>(socket_, name_, ETHTOOL_GLINK);
  return link ? link->data != 0 : (ask(socket_, name_, SIOCGIFFLAGS).ifr_flags & IFF_RUNNING) != 0;
}

bool Interface::is_promiscuous() const {
  return (ask(socket_, name_, SIOCGIFFLAGS).ifr_flags & IFF_PROMISC) != 0;
}

unsigned Interface::mtu() const { return ask(socket_, name_, SIOCGIFMTU).ifr_mtu; }

std::string Interface::driver() const {
  const auto info = ask_ethtool<ethtool_drvinfo>(socket_, name_, ETHTOOL_GDRVINFO);
  return info ? info->driver : "unknown";
}

std::string Interface::bus_address() const {
  const auto info = ask_ethtool<ethtool_drvinfo>(socket_, name_, ETHTOOL_GDRVINFO);
  return info ? info->bus_info : "";
}

std::optional<bool> Interface::private_flag(std::string_view flag) const {
  const auto bit = bit_named(socket_, name_, ETH_SS_PRIV_FLAGS, flag);
  const auto flags = ask_ethtool<ethtool_value>(socket_, name_, ETHTOOL_GPFLAGS);
  if (!bit || *bit >= 32 || !flags) return {};
  return (flags->data >> *bit & 1) != 0;
}

std::optional<uint64_t> Interface::transmit_drops() const {
  constexpr int drop_column = 12;  // Eight are for receiving; then bytes, packets, errors, drops.
  std::ifstream table("/proc/self/net/dev");
  for (std::string line; std::getline(table, line);) {
    std::istringstream columns(line);
    std::string name;
    if (!std::getline(columns >> std::ws, name, ':') || name != name_) continue;
    uint64_t value = 0;
    for (int column = 0; column < drop_column; ++column) columns >> value;
    return value;
  }
  return {};
}

Interface::Queues Interface::queues() const {
  const auto channels = ask_ethtool<ethtool_channels>(socket_, name_, ETHTOOL_GCHANNELS);
  if (!channels) return {};
  const unsigned receive = std::max(channels->combined_count + channels->rx_count, 1U);
  // For XDP_TX, virtio turns on a further pair for each CPU if it has that many to spare.
  const unsigned grown = receive + get_nprocs_conf();
  const bool grows = driver() == "virtio_net" && grown <= channels->max_combined;
  return {.receive = receive,
          .transmit = std::max(channels->combined_count + channels->tx_count, 1U),
          .under_xdp = grows ? grown : receive,
          .combined = channels->combined_count > 0 && channels->rx_count == 0};
}

Interface::Offloads Interface::offloads() const {
  return {.gro = has_feature(socket_, name_, "rx-gro"),
          .hardware_gro = has_feature(socket_, name_, "rx-gro-hw"),
          .lro = has_feature(socket_, name_, "rx-lro"),
          .vlan_stripping = has_feature(socket_, name_, "rx-vlan-hw-parse")};
}

std::optional<std::string> Interface::host_address() const {
  std::set<std::string> names;
  add_stacked_on(name_, names);
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return {};
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> list(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::string label = entry->ifa_name;  // eth0:1 is an address of eth0.
    const auto address = routable(entry->ifa_addr);
    if (address && names.contains(label.substr(0, label.find(':')))) return to_string(*address);
  }
  return {};
}

int Interface::set_up(bool up) const { return set_flag(socket_, name_, IFF_UP, up); }

int Interface::set_promiscuous(bool on) const { return set_flag(socket_, name_, IFF_PROMISC, on); }

int Interface::set_mtu(unsigned mtu) const {
  ifreq argument{};
  argument.ifr_mtu = static_cast<int>(mtu);
  return call(socket_, name_, SIOCSIFMTU, argument);
}

}  // namespace headgate::dpdk
