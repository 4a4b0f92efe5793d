#pragma once

#include <string>
#include <vector>

#include "headgate/dpdk/checks.hpp"
#include "headgate/dpdk/interface.hpp"

namespace headgate::dpdk {

/// Adds findings under one topic.
struct Findings {
  std::vector<base::Finding>& all;
  std::string topic;

  void add(base::Finding::Level level, std::string text, std::string remedy = {}) const {
    all.push_back({level, topic, std::move(text), std::move(remedy)});
  }
};

/// An error, or with `force` a warning, if the host has an address on it.
void check_host_address(const Interface& interface, bool force, const Findings& findings);

void check_interface(const config::Port& port, const config::Dpdk& dpdk, size_t workers, bool force,
                     const Findings& findings);

}  // namespace headgate::dpdk
