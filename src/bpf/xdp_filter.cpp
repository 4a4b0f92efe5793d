#include "headgate/bpf/xdp_filter.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <endian.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

#include "headgate/base/error.hpp"
#include "images.hpp"
#include "programs/maps.h"

namespace headgate::bpf {
namespace {

Program load_filter(net::Side side) {
  if (side == net::Side::outside) return {filter_image, filter_outside};
  return {filter_image, filter_inside, {"banned_clients"}};  // A hash map takes 16 MiB at once.
}

filter_prefix to_key(const base::Prefix& prefix) {
  filter_prefix key{.bits = 32U + prefix.bits, .is_v4 = prefix.address.is_v4()};
  const std::array<uint64_t, 2> wire{htobe64(prefix.address.high), htobe64(prefix.address.low)};
  std::memcpy(&key.address, wire.data(), sizeof key.address);
  return key;
}

bool is_one_client(const base::Prefix& prefix) {
  return prefix.bits == (prefix.address.is_v4() ? 128 : 64);
}

bool put_until(int map, const void* key, base::Instant until) {
  const uint64_t end_ns = std::max<int64_t>(until.time_since_epoch().count(), 0);
  return bpf_map_update_elem(map, key, &end_ns, BPF_ANY) == 0;
}

/// Adds before it removes, so that what both lists hold is never missing. False if some did not
/// fit.
bool replace_list(int map, std::set<base::Prefix>& held, std::span<const base::Prefix> list,
                  const std::set<base::Prefix>& also_in_map = {}) {
  std::set<base::Prefix> placed;
  bool complete = true;
  for (const base::Prefix& prefix : list) {
    const filter_prefix key = to_key(prefix);
    if (held.contains(prefix) || put_until(map, &key, base::never)) {
      placed.insert(prefix);
    } else {
      complete = false;
    }
  }
  for (const base::Prefix& prefix : held) {
    const filter_prefix key = to_key(prefix);
    if (!placed.contains(prefix) && !also_in_map.contains(prefix)) bpf_map_delete_elem(map, &key);
  }
  held = std::move(placed);
  return complete;
}

}  // namespace

XdpFilter::XdpFilter(net::Side side) : XdpFilter(load_filter(side)) {}

XdpFilter XdpFilter::for_guard() { return XdpFilter(Program(filter_image, filter_guard)); }

XdpFilter::XdpFilter(Program program)
    : program_(std::move(program)),
      lease_map_(program_.map_fd("lease")),
      drops_map_(program_.map_fd("drops")),
      clients_map_(program_.map_fd("banned_clients")),
      prefixes_map_(program_.map_fd("banned_prefixes")) {}

void XdpFilter::set_sockets(std::span<const int> sockets) {
  for (uint32_t queue = 0; queue < sockets.size(); ++queue) {
    if (bpf_map_update_elem(program_.map_fd("sockets"), &queue, &sockets[queue], BPF_ANY) != 0) {
      throw base::Failure(
          fmt::format("XDP will not take the socket of queue {}: {}", queue, std::strerror(errno)));
    }
  }
}

void XdpFilter::lease_until(base::Instant end) const {
  const uint32_t only = 0;
  put_until(lease_map_, &only, end);
}

Drops XdpFilter::drops() const {
  const auto total = [&](uint32_t reason) {
    std::vector<uint64_t> per_cpu(std::max(libbpf_num_possible_cpus(), 0));
    if (!per_cpu.empty()) bpf_map_lookup_elem(drops_map_, &reason, per_cpu.data());
    return std::accumulate(per_cpu.begin(), per_cpu.end(), uint64_t{0});
  };
  return {.denied = total(filter_drop_denied), .banned = total(filter_drop_banned)};
}

void XdpFilter::apply(const policy::BlockChanges& changes) {
  constexpr size_t changes_per_call = 50'000;
  if (changes.lists_changed) {
    set_spared(changes.spared);
    set_balancers(changes.balancers);
    queue_denied(changes.deny);
  }
  if (changes.start_over) {
    queued_bans_.clear();
    forget_bans();
    while (!exempted_.empty()) change_exemption({*exempted_.begin(), {}, true});
  }
  for (const Change& change : changes.exemptions) change_exemption(change);
  queued_bans_.insert(queued_bans_.end(), changes.bans.begin(), changes.bans.end());
  for (size_t done = 0; done < changes_per_call && !queued_bans_.empty(); ++done) {
    if (const Change& change = queued_bans_.front(); change.removed) {
      unban(change.prefix);
    } else {
      ban(change.prefix, change.until);
    }
    queued_bans_.pop_front();
  }
  write_denied(changes_per_call);
}

void XdpFilter::set_lists(std::span<const base::Prefix> denied,
                          std::span<const base::Prefix> spared) {
  set_spared(spared);
  queue_denied({denied.begin(), denied.end()});
  write_denied(queued_denied_.size());
}

// Additions come first, so that an address which both lists cover is never let through.
void XdpFilter::queue_denied(std::vector<base::Prefix> denied) {
  if (!std::ranges::is_sorted(denied)) std::ranges::sort(denied);
  std::vector<base::Prefix> added;
  std::vector<base::Prefix> removed;
  std::ranges::set_difference(denied, denied_, std::back_inserter(added));
  std::ranges::set_difference(denied_, denied, std::back_inserter(removed));
  for (const base::Prefix& prefix : added) queued_denied_.push_back({prefix, base::never});
  for (const base::Prefix& prefix : removed) queued_denied_.push_back({prefix, {}, true});
  denied_ = std::move(denied);
}

void XdpFilter::write_denied(size_t at_most) {
  const int map = program_.map_fd("denied");
  for (; at_most > 0 && !queued_denied_.empty(); --at_most, queued_denied_.pop_front()) {
    const filter_prefix key = to_key(queued_denied_.front().prefix);
    if (queued_denied_.front().removed) {
      bpf_map_delete_elem(map, &key);
    } else {
      put_until(map, &key, base::never);
    }
  }
}

void XdpFilter::set_spared(std::span<const base::Prefix> spared) {
  spared_complete_ = replace_list(program_.map_fd("spared"), spared_, spared, exempted_);
  if (!spared_complete_) forget_bans();
}

// It stays in the map until it is removed: once ended, it would hide a wider one around it.
void XdpFilter::change_exemption(const Change& change) {
  const int map = program_.map_fd("spared");
  const filter_prefix key = to_key(change.prefix);
  if (change.removed) {
    if (!spared_.contains(change.prefix)) bpf_map_delete_elem(map, &key);
    exempted_.erase(change.prefix);
  } else if (put_until(map, &key, base::never)) {
    exempted_.insert(change.prefix);
  } else if (std::exchange(spared_complete_, false)) {
    forget_bans();
  }
}

void XdpFilter::set_balancers(std::span<const base::Prefix> balancers) {
  replace_list(program_.map_fd("balancers"), balancers_, balancers);
}

bool XdpFilter::ban(const base::Prefix& prefix, base::Instant until) {
  if (!spared_complete_) return false;
  const filter_prefix key = to_key(prefix);
  const bool placed = is_one_client(prefix) ? put_until(clients_map_, &key.address, until)
                                            : put_until(prefixes_map_, &key, until);
  if (!placed) unban(prefix);  // An older entry might last longer than this ban.
  return placed;
}

void XdpFilter::unban(const base::Prefix& prefix) {
  const filter_prefix key = to_key(prefix);
  if (is_one_client(prefix)) {
    bpf_map_delete_elem(clients_map_, &key.address);
  } else {
    bpf_map_delete_elem(prefixes_map_, &key);
  }
}

void XdpFilter::forget_bans() {
  constexpr uint32_t batch = 4096;
  std::vector<filter_address> keys(batch);
  std::vector<uint64_t> values(batch);
  uint32_t bucket = 0;
  for (uint32_t count = batch;
       bpf_map_lookup_and_delete_batch(clients_map_, &bucket, &bucket, keys.data(), values.data(),
                                       &count, nullptr) == 0;) {
    count = batch;
  }
  filter_prefix key{};
  while (bpf_map_get_next_key(prefixes_map_, nullptr, &key) == 0 &&
         bpf_map_delete_elem(prefixes_map_, &key) == 0) {
  }
}

}  // namespace headgate::bpf
