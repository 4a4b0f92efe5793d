#include "headgate/bpf/xdp_link.hpp"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <linux/if_link.h>

#include <cerrno>
#include <cstring>

#include "headgate/base/error.hpp"

namespace headgate::bpf {

XdpLink::XdpLink(const Program& program, const std::string& interface, int index) {
  int result = 0;
  for (const uint32_t mode : {XDP_FLAGS_DRV_MODE, XDP_FLAGS_SKB_MODE}) {
    bpf_link_create_opts options{};
    options.sz = sizeof options;
    options.flags = mode;
    result = bpf_link_create(program.fd(), index, BPF_XDP, &options);
    if (result >= 0) {
      link_ = base::Descriptor(result);
      is_in_driver_ = mode == XDP_FLAGS_DRV_MODE;
      return;
    }
  }
  const bool is_taken = result == -EBUSY || result == -EEXIST;
  throw base::Failure(fmt::format(
      "{}: cannot attach the XDP program: {}; {}", interface, std::strerror(-result),
      is_taken ? "another one is attached; see `bpftool net`" : "it needs root and Linux 5.11"));
}

}  // namespace headgate::bpf
