// XDP on a port: drops denied and banned sources, and gives the rest to the workers while they
// live. What it passes meets the bypass at TC ingress.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "maps.h"

enum { max_tags = 2 };  // A frame with more is left to the engine.

const volatile __u32 filters_sources SEC(".rodata.setting") = 0;

struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, gate_max_queues);
  __type(key, __u32);
  __type(value, __u32);
} sockets SEC(".maps");

// When the workers' claim on the frames runs out, on the monotonic clock.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, __u64);
} lease SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, gate_drop_reasons);
  __type(key, __u32);
  __type(value, __u64);
} drops SEC(".maps");

// Every value below is the time at which its entry ends. Bans of one client, an IPv4 address or an
// IPv6 /64, are the many: a hash finds them in one step, where a trie takes twenty.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, gate_max_entries);
  __type(key, struct gate_address);
  __type(value, __u64);
} banned_clients SEC(".maps");

struct prefix_map {
  __uint(type, BPF_MAP_TYPE_LPM_TRIE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, gate_max_entries);
  __type(key, struct gate_prefix);
  __type(value, __u64);
};
struct prefix_map banned_prefixes SEC(".maps");
struct prefix_map denied SEC(".maps");
struct prefix_map spared SEC(".maps");

// It passes as ARP does, since the gateway may share a /64 with a banned client.
static __always_inline int is_neighbour_discovery(const struct ipv6hdr* ip, const void* end) {
  enum { icmpv6 = 58, router_solicitation = 133, redirect = 137 };
  const __u8* type = (const void*)(ip + 1);
  if ((const void*)(type + 1) > end) return 0;
  return ip->nexthdr == icmpv6 && ip->hop_limit == 255 && *type >= router_solicitation &&
         *type <= redirect;
}

static __always_inline int read_source(const struct xdp_md* frame, struct gate_address* source) {
  const void* end = (const void*)(long)frame->data_end;
  const __be16* type = (const void*)(long)frame->data + 2 * ETH_ALEN;
  if ((const void*)(type + 1) > end) return 0;
  for (int tags = 0; tags < max_tags; tags++) {
    if (*type != bpf_htons(ETH_P_8021Q) && *type != bpf_htons(ETH_P_8021AD)) break;
    type += 2;
    if ((const void*)(type + 1) > end) return 0;
  }
  if (*type == bpf_htons(ETH_P_IP)) {
    const struct iphdr* ip = (const void*)(type + 1);
    if ((const void*)(ip + 1) > end) return 0;
    source->words[2] = bpf_htonl(0xffff);
    source->words[3] = ip->saddr;
    return 1;
  }
  if (*type == bpf_htons(ETH_P_IPV6)) {
    const struct ipv6hdr* ip = (const void*)(type + 1);
    if ((const void*)(ip + 1) > end) return 0;
    __builtin_memcpy(source, &ip->saddr, sizeof *source);
    return !is_neighbour_discovery(ip, end);
  }
  return 0;
}

static __always_inline int holds(void* map, const void* key, __u64 now) {
  const __u64* until = bpf_map_lookup_elem(map, key);
  return until && now < *until;
}

// An ended ban hides a shorter one around it until it is removed. The engine drops those frames.
static __always_inline int is_banned(const struct gate_prefix* source, __u64 now) {
  struct gate_address client = source->address;
  if (!source->is_v4) client.words[2] = client.words[3] = 0;
  return (holds(&banned_clients, &client, now) || holds(&banned_prefixes, source, now)) &&
         !holds(&spared, source, now);
}

static __always_inline int drop(__u32 reason) {
  __u64* count = bpf_map_lookup_elem(&drops, &reason);
  if (count) ++*count;
  return XDP_DROP;
}

SEC("xdp")
int headgate_gate(struct xdp_md* frame) {
  const __u64 now = bpf_ktime_get_coarse_ns();
  struct gate_prefix source = {.bits = 32 + 128};
  if (filters_sources && read_source(frame, &source.address)) {
    const __u32* words = source.address.words;
    source.is_v4 = (words[0] | words[1]) == 0 && words[2] == bpf_htonl(0xffff);
    if (holds(&denied, &source, now)) return drop(gate_drop_denied);
    if (is_banned(&source, now)) return drop(gate_drop_banned);
  }
  const __u32 only = 0;
  if (!holds(&lease, &only, now)) return XDP_PASS;
  // The kernel takes a socket out of the map when its process ends.
  return bpf_redirect_map(&sockets, frame->rx_queue_index, XDP_PASS);
}

char licence_name[] SEC("license") = "Dual BSD/GPL";
