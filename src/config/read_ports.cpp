#include <net/if.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

std::string parse_interface(std::string_view name) {
  // The kernel's dev_valid_name(), less what would end a DPDK device argument.
  if (name.size() >= IFNAMSIZ || !is_printable(name) || name.find_first_of(" /:,=") != name.npos) {
    throw base::BadInput("expected an interface as `ip link` names it, such as eth0");
  }
  return std::string(name);
}

std::string_view pci_address_in(std::string_view device) {
  return device.substr(0, device.find(','));
}

/// An address, and after a comma any arguments for DPDK's driver.
std::string parse_pci_device(std::string_view text) {
  std::string address = base::to_lower(pci_address_in(text));
  const std::string_view arguments = text.substr(address.size());
  if (arguments.ends_with(',') || arguments.find_first_of(" \t") != std::string_view::npos) {
    throw base::BadInput("write the driver's arguments as ADDRESS,key=value, without spaces");
  }
  if (std::ranges::count(address, ':') == 1) address.insert(0, "0000:");
  std::string shape = address;
  std::ranges::replace_if(
      shape, [](char c) { return base::is_digit(c) || (c >= 'a' && c <= 'f'); }, '0');
  if (shape != "0000:00:00.0" && shape != "00000:00:00.0") {
    throw base::BadInput("expected an address as `lspci -D` shows it, such as \"0000:3b:00.1\"");
  }
  return address.append(arguments);
}

Port read_port(const Value& value) {
  if (!value.is_mapping()) return {Port::Kind::af_xdp, value.parsed(parse_interface)};
  const Fields fields(value, {"interface", "driver", "pci", "vdev"});
  const auto interface = fields.find("interface");
  const auto pci = fields.find("pci");
  const auto vdev = fields.find("vdev");
  const auto driver = fields.find("driver");
  if (interface.has_value() + pci.has_value() + vdev.has_value() != 1) {
    value.fail("give exactly one of interface, pci and vdev");
  }
  if (driver && !interface) driver->fail("only an interface has a choice of driver; remove it");
  if (pci) return {Port::Kind::pci, pci->parsed(parse_pci_device)};
  if (vdev) return {Port::Kind::vdev, vdev->text()};
  const Port::Kind kind = driver ? driver->word<Port::Kind>() : Port::Kind::af_xdp;
  if (kind > Port::Kind::af_packet) driver->reject("use af_xdp or af_packet");
  return {kind, interface->parsed(parse_interface)};
}

bool is_same_device(const Port& one, const Port& other) {
  return one.kind == Port::Kind::pci ? pci_address_in(one.name) == pci_address_in(other.name)
                                     : one.name == other.name;
}

Ports read_bridge(const Fields& fields) {
  Ports ports;
  ports.outside = read_port(fields.require("outside", "{interface: eth0}"));
  const Value inside = fields.require("inside", "{interface: eth1}");
  ports.inside = read_port(inside);
  if (is_same_device(ports.inside, ports.outside)) {
    inside.fail("is the same device as outside; a bridge needs two");
  }
  if (const auto v = fields.find("on_exit")) ports.on_exit = v->word<Ports::OnExit>();
  return ports;
}

std::vector<std::string> read_guard(const Value& value) {
  std::vector<std::string> interfaces;
  for (const Value& item : value.items()) {
    std::string interface = item.parsed(parse_interface);
    if (std::ranges::find(interfaces, interface) != interfaces.end())
      item.reject("is listed twice; keep one");
    interfaces.push_back(std::move(interface));
  }
  if (interfaces.empty()) value.fail("list at least one interface, such as [eth0]");
  return interfaces;
}

}  // namespace

void read_ports(const Value& value, Config& config) {
  const Fields fields(value, {"outside", "inside", "on_exit", "guard"});
  const auto guard = fields.find("guard");
  if (!guard) {
    config.ports = read_bridge(fields);
    return;
  }
  for (const std::string_view key : {"outside", "inside", "on_exit"}) {
    if (const auto v = fields.find(key)) v->fail("belongs to a bridge; remove it, or remove guard");
  }
  config.guard = read_guard(*guard);
}

Dpdk read_dpdk(const Value& value) {
  const Fields fields(value, {"mtu", "descriptors", "eal_args"});
  Dpdk dpdk;
  if (const auto v = fields.find("mtu")) dpdk.mtu = v->number(576, 16'000);
  if (const auto v = fields.find("descriptors")) dpdk.descriptors = v->number(64, 32'768);
  if (const auto v = fields.find("eal_args")) {
    for (const Value& item : v->items()) dpdk.eal_args.push_back(item.text());
  }
  return dpdk;
}

}  // namespace headgate::config
