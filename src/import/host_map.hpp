#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "request_set.hpp"
#include "site.hpp"

namespace headgate::import {

/// Which server takes which Host on one port.
class HostMap {
 public:
  static std::map<uint16_t, HostMap> for_ports(const Site& site);

  [[nodiscard]] bool serves(size_t server) const { return servers_.contains(server); }

  /// The hosts that go to one of `chosen`, which index the site's servers.
  [[nodiscard]] RequestSet requests(const std::set<size_t>& chosen, Caveats& caveats) const;
  /// A bound on the steps that requests() takes.
  [[nodiscard]] size_t work(const std::set<size_t>& chosen) const;

 private:
  static constexpr size_t nobody = SIZE_MAX;

  void add(const Site& site, size_t index, const Listen& listen);
  void add_name(std::string_view name, size_t index);

  std::set<size_t> servers_;
  std::map<std::string, size_t> names_;  // A pattern, and the first server to claim it.
  std::vector<std::pair<std::string, size_t>> regexes_;  // In the file's order.
  std::map<size_t, std::string> unusable_;  // Servers with a name that no match can express.
  std::set<std::string> addresses_;
  // For IPv4 and for IPv6, since each has a default server of its own.
  std::array<std::optional<size_t>, 2> first_;
  std::array<std::optional<size_t>, 2> default_;
};

}  // namespace headgate::import
