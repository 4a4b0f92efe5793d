#include "tc_filters.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <libmnl/libmnl.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "headgate/base/error.hpp"

namespace headgate::bpf {
namespace {

int read_bpf_option(const nlattr* attribute, void* filter) {
  if (mnl_attr_get_type(attribute) == TCA_BPF_NAME) {
    static_cast<TcFilter*>(filter)->program = mnl_attr_get_str(attribute);
  }
  return MNL_CB_OK;
}

int read_filter_attribute(const nlattr* attribute, void* data) {
  auto& filter = *static_cast<TcFilter*>(data);
  const uint16_t type = mnl_attr_get_type(attribute);
  if (type == TCA_KIND) filter.kind = mnl_attr_get_str(attribute);
  if (type == TCA_OPTIONS && filter.kind == "bpf") {
    mnl_attr_parse_nested(attribute, read_bpf_option, data);
  }
  return MNL_CB_OK;
}

int read_filter(const nlmsghdr* message, void* filters) {
  const auto& header = *static_cast<const tcmsg*>(mnl_nlmsg_get_payload(message));
  if (header.tcm_handle == 0) return MNL_CB_OK;  // The heading of a priority, not a filter.
  TcFilter filter{.handle = header.tcm_handle,
                  .priority = static_cast<uint16_t>(TC_H_MAJ(header.tcm_info) >> 16),
                  .protocol = ntohs(TC_H_MIN(header.tcm_info))};
  mnl_attr_parse(message, sizeof header, read_filter_attribute, &filter);
  static_cast<std::vector<TcFilter>*>(filters)->push_back(std::move(filter));
  return MNL_CB_OK;
}

}  // namespace

std::vector<TcFilter> tc_filters(int interface_index, TcDirection direction) {
  std::vector<char> buffer(32 << 10);  // The most that the kernel puts in one part of a dump.
  nlmsghdr* request = mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = RTM_GETTFILTER;
  request->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
  auto& header = *static_cast<tcmsg*>(mnl_nlmsg_put_extra_header(request, sizeof(tcmsg)));
  header.tcm_ifindex = interface_index;
  header.tcm_parent = TC_H_MAKE(
      TC_H_CLSACT, direction == TcDirection::ingress ? TC_H_MIN_INGRESS : TC_H_MIN_EGRESS);

  const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(
      mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), mnl_socket_close);
  const bool sent = socket && mnl_socket_sendto(socket.get(), request, request->nlmsg_len) > 0;
  std::vector<TcFilter> filters;
  int state = sent ? MNL_CB_OK : MNL_CB_ERROR;
  while (state == MNL_CB_OK) {
    const ssize_t size = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());
    state = size < 0 ? MNL_CB_ERROR : mnl_cb_run(buffer.data(), size, 0, 0, read_filter, &filters);
  }
  if (state == MNL_CB_ERROR) {
    throw base::Failure(fmt::format("cannot list TC filters: {}", std::strerror(errno)));
  }
  return filters;
}

}  // namespace headgate::bpf
