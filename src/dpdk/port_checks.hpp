#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "headgate/dpdk/checks.hpp"

namespace headgate::dpdk {

/// Adds findings under one topic.
struct Findings {
  std::vector<Finding>& all;
  std::string topic;

  void add(Finding::Level level, std::string text, std::string remedy = {}) const {
    all.push_back({level, topic, std::move(text), std::move(remedy)});
  }
};

void check_interface(const config::Port& port, const config::Dpdk& dpdk, size_t workers, bool force,
                     const Findings& findings);

void check_pci(const std::string& address, const std::vector<unsigned>& worker_cpus,
               const Findings& findings, const std::filesystem::path& sysfs = "/sys");

}  // namespace headgate::dpdk
