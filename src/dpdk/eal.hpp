#pragma once

#include <cstdio>
#include <string>

#include "headgate/config/config.hpp"
#include "sizes.hpp"

namespace headgate::dpdk {

/// While one exists, what DPDK, libbpf and libxdp print is kept back, so that a failure can be told
/// in one line. Afterwards DPDK's messages go to the log.
class CapturedOutput {
 public:
  /// `verbose` logs the output as well.
  explicit CapturedOutput(bool verbose);
  ~CapturedOutput();
  CapturedOutput(const CapturedOutput&) = delete;
  CapturedOutput& operator=(const CapturedOutput&) = delete;

  /// The first lines since the last call, which name the cause; or else the text of `error`.
  static std::string cause(int error);

 private:
  FILE* stdout_;
  FILE* stderr_;
};

/// Starts DPDK with the file's PCI devices and no others. Throws base::Failure.
void start_eal(const config::Config& config, const MemoryPlan& memory);

}  // namespace headgate::dpdk
