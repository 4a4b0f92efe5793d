#pragma once

#include <sched.h>
#include <unistd.h>

#include <vector>

namespace headgate::dpdk {

/// Both are about the calling thread.
std::vector<unsigned> thread_cpus();
bool run_on(const std::vector<unsigned>& cpus);

inline bool fill_every_cpu(const std::vector<unsigned>& cpus) {
  return std::ssize(cpus) >= sysconf(_SC_NPROCESSORS_ONLN);
}

/// Puts the thread back on the CPUs that it had.
class KeepAffinity {
 public:
  KeepAffinity() = default;
  KeepAffinity(const KeepAffinity&) = delete;
  KeepAffinity& operator=(const KeepAffinity&) = delete;
  ~KeepAffinity() { run_on(cpus_); }

 private:
  std::vector<unsigned> cpus_ = thread_cpus();
};

}  // namespace headgate::dpdk
