#include "headgate/bpf/hooks.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/if_ether.h>
#include <linux/if_link.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "headgate/base/error.hpp"
#include "images.hpp"
#include "tc_filters.hpp"

namespace headgate::bpf {
namespace {

constexpr std::string_view own_name_prefix = "headgate_";

// First in line, or a filter that accepts a frame would keep it from the bypass.
constexpr uint16_t own_priority = 1;
// The handle is the only memory of whether the qdisc was there before.
constexpr uint32_t handle_on_own_qdisc = 0x4847;
constexpr uint32_t handle_on_found_qdisc = 0x4848;

struct AttachedXdp {
  base::Descriptor fd;  // Unset without the privilege to open it.
  uint32_t id = 0;
  uint32_t mode = 0;
  std::string name;

  [[nodiscard]] bool is_own() const { return name.starts_with(own_name_prefix); }
};

std::optional<AttachedXdp> attached_xdp(int index) {
  bpf_xdp_query_opts query{};
  query.sz = sizeof query;
  if (bpf_xdp_query(index, 0, &query) != 0) return {};
  AttachedXdp found;
  found.id = query.drv_prog_id != 0 ? query.drv_prog_id : query.skb_prog_id;
  found.mode = query.drv_prog_id != 0 ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE;
  if (found.id == 0) return {};
  found.fd = base::Descriptor(bpf_prog_get_fd_by_id(found.id));
  bpf_prog_info info{};
  uint32_t size = sizeof info;
  if (found.fd && bpf_obj_get_info_by_fd(found.fd.get(), &info, &size) == 0) found.name = info.name;
  return found;
}

/// With XDP_FLAGS_REPLACE the kernel refuses if another program has come since the look.
int replace_xdp(int index, const AttachedXdp& old, int new_fd) {
  bpf_xdp_attach_opts options{};
  options.sz = sizeof options;
  options.old_prog_fd = old.fd.get();
  return bpf_xdp_attach(index, new_fd, old.mode | XDP_FLAGS_REPLACE, &options);
}

bool is_own_filter(const TcFilter& filter) { return filter.program.starts_with(own_name_prefix); }

std::optional<TcFilter> own_filter(int index) {
  const auto filters = tc_filters(index, TcDirection::ingress);
  const auto found = std::ranges::find_if(filters, is_own_filter);
  return found == filters.end() ? std::nullopt : std::optional(*found);
}

bpf_tc_hook tc_hook(int index, unsigned points = BPF_TC_INGRESS) {
  bpf_tc_hook hook{};
  hook.sz = sizeof hook;
  hook.ifindex = index;
  hook.attach_point = static_cast<bpf_tc_attach_point>(points);
  return hook;
}

bpf_tc_opts tc_place(uint32_t handle) {
  bpf_tc_opts place{};
  place.sz = sizeof place;
  place.priority = own_priority;
  place.handle = handle;
  return place;
}

}  // namespace

Program load_bypass(int other_interface_index) {
  return {bypass_image, static_cast<uint32_t>(other_interface_index)};
}

base::Descriptor placeholder_file() {
  base::Descriptor file(memfd_create("headgate-xdp", MFD_CLOEXEC));
  const ssize_t written = write(file.get(), placeholder_image.data(), placeholder_image.size());
  if (written != std::ssize(placeholder_image)) {
    throw base::Failure(fmt::format("cannot make a file in memory: {}", std::strerror(errno)));
  }
  return file;
}

std::optional<Hooks::Foreign> Hooks::in_the_way() const {
  if (const auto xdp = attached_xdp(index_); xdp && !xdp->is_own()) {
    if (!xdp->fd) {
      return Foreign{fmt::format("{} has an XDP program (id {}) that this user cannot identify",
                                 interface_, xdp->id),
                     "run as root, or with CAP_SYS_ADMIN"};
    }
    return Foreign{fmt::format("another program's XDP hook (\"{}\", id {}) is in the way on {}",
                               xdp->name, xdp->id, interface_),
                   fmt::format("stop its owner, or remove it with `ip link set dev {} {} off`",
                               interface_, xdp->mode == XDP_FLAGS_SKB_MODE ? "xdpgeneric" : "xdp")};
  }
  for (const TcFilter& filter : tc_filters(index_, TcDirection::ingress)) {
    // Filters can share a priority only if their kind and protocol are the same.
    const bool can_share = filter.kind == "bpf" && filter.protocol == ETH_P_ALL &&
                           filter.handle != handle_on_own_qdisc &&
                           filter.handle != handle_on_found_qdisc;
    if (filter.priority == own_priority && !can_share && !is_own_filter(filter)) {
      return Foreign{
          fmt::format("another program's TC filter ({}, priority {}) is in the way on {}",
                      filter.kind, filter.priority, interface_),
          fmt::format("give it a later priority; see `tc filter show dev {} ingress`", interface_)};
    }
  }
  return {};
}

std::optional<Hooks::Foreign> Hooks::overshadowed() const {
  // Since Linux 6.6, tcx programs run ahead of every filter. Older kernels refuse the question.
  constexpr int tcx_ingress = 46;
  struct bpf_prog_query_opts tcx{};
  tcx.sz = sizeof tcx;
  if (bpf_prog_query_opts(index_, static_cast<bpf_attach_type>(tcx_ingress), &tcx) == 0 &&
      tcx.prog_cnt > 0) {
    return Foreign{fmt::format("another program's tcx hook on {} runs ahead of the bypass, and can "
                               "keep frames from it",
                               interface_),
                   "keep its owner off this interface; see `bpftool net`"};
  }
  if (std::ranges::all_of(tc_filters(index_, TcDirection::ingress), is_own_filter)) return {};
  return Foreign{
      fmt::format("another program's TC filter on {} stays, but will see no frames", interface_),
      fmt::format("move it to the hosts behind; see `tc filter show dev {} ingress`", interface_)};
}

bool Hooks::any_attached() const {
  const auto xdp = attached_xdp(index_);
  return (xdp && xdp->is_own()) || own_filter(index_);
}

void Hooks::attach_tc(const Program& program) const {
  bpf_tc_hook hook = tc_hook(index_);
  const int created = bpf_tc_hook_create(&hook);
  if (created != -EEXIST) check(created, "add a clsact qdisc");
  const auto old = own_filter(index_);
  const uint32_t fresh_handle = created == 0 ? handle_on_own_qdisc : handle_on_found_qdisc;
  bpf_tc_opts place = tc_place(old ? old->handle : fresh_handle);
  place.prog_fd = program.fd();
  place.flags = old ? BPF_TC_F_REPLACE : 0;
  check(bpf_tc_attach(&hook, &place), "attach the TC filter");
}

void Hooks::attach_xdp(const Program& program) const {
  const auto old = attached_xdp(index_);
  check(old && old->is_own()
            ? replace_xdp(index_, *old, program.fd())
            : bpf_xdp_attach(index_, program.fd(), XDP_FLAGS_UPDATE_IF_NOEXIST, nullptr),
        "attach the XDP program");
}

void Hooks::detach_xdp() const {
  const auto old = attached_xdp(index_);
  if (old && old->is_own()) check(replace_xdp(index_, *old, -1), "detach the XDP program");
}

void Hooks::detach_all() const {
  detach_xdp();
  const auto old = own_filter(index_);
  if (!old) return;
  const bpf_tc_hook hook = tc_hook(index_);
  const bpf_tc_opts place = tc_place(old->handle);
  check(bpf_tc_detach(&hook, &place), "detach the TC filter");
  if (old->handle == handle_on_own_qdisc && tc_filters(index_, TcDirection::ingress).empty() &&
      tc_filters(index_, TcDirection::egress).empty()) {
    bpf_tc_hook qdisc = tc_hook(index_, BPF_TC_INGRESS | BPF_TC_EGRESS);
    check(bpf_tc_hook_destroy(&qdisc), "remove the clsact qdisc");
  }
}

void Hooks::check(int error, const char* attempt) const {
  if (error == 0) return;
  throw base::Failure(fmt::format("{}: cannot {}: {}; {}", interface_, attempt,
                                  std::strerror(-error),
                                  error == -EPERM ? "run as root" : "see `bpftool net`"));
}

}  // namespace headgate::bpf
