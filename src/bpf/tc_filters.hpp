#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headgate::bpf {

struct TcFilter {
  std::string kind;     ///< bpf, u32, flower...
  std::string program;  ///< The name of a bpf filter.
  uint32_t handle = 0;
  uint16_t priority = 0;
  uint16_t protocol = 0;  ///< An EtherType, or ETH_P_ALL.
};

enum class TcDirection : uint8_t { ingress, egress };

/// What `tc filter show` lists, which libbpf cannot. Throws base::Failure.
std::vector<TcFilter> tc_filters(int interface_index, TcDirection direction);

}  // namespace headgate::bpf
