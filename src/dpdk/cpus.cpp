#include "headgate/dpdk/cpus.hpp"

#include <fmt/core.h>

#include "affinity.hpp"
#include "headgate/base/error.hpp"

namespace headgate::dpdk {
namespace {

/// As it was before avoid_cpus() narrowed it.
const std::vector<unsigned>& cpus_at_start() {
  static const std::vector<unsigned> cpus = thread_cpus();
  return cpus;
}

}  // namespace

std::vector<unsigned> thread_cpus() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

bool run_on(const std::vector<unsigned>& cpus) {
  cpu_set_t set{};
  for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
}

std::vector<unsigned> worker_cpus(const config::Config& config) {
  const std::vector<unsigned>& allowed = cpus_at_start();
  if (config.workers.empty()) return {allowed.empty() ? 0 : allowed.back()};
  const KeepAffinity keep;
  for (const unsigned cpu : config.workers) {
    // Only trying tells: an isolated CPU is in no process's mask, yet is the best for a worker.
    if (!run_on({cpu})) {
      throw base::Failure(fmt::format(
          "{}: workers: this process cannot run on CPU {}; choose from those that `lscpu` lists",
          config.file, cpu));
    }
  }
  return config.workers;
}

void avoid_cpus(const std::vector<unsigned>& cpus) {
  std::vector<unsigned> others = cpus_at_start();
  for (const unsigned cpu : cpus) std::erase(others, cpu);
  if (!others.empty()) run_on(others);
}

}  // namespace headgate::dpdk
