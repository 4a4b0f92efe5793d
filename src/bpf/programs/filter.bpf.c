// XDP on a port: drops denied and banned sources, and gives the rest to the workers while they
// live. What it passes meets the bypass at TC ingress.
#include "source.h"

const volatile __u32 role SEC(".rodata.setting") = filter_inside;

struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, filter_max_queues);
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
  __uint(max_entries, filter_drop_reasons);
  __type(key, __u32);
  __type(value, __u64);
} drops SEC(".maps");

// Every value below is the time at which its entry ends. Bans of one client, an IPv4 address or an
// IPv6 /64, are the many: a hash finds them in one step, where a trie takes twenty.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, filter_max_entries);
  __type(key, struct filter_address);
  __type(value, __u64);
} banned_clients SEC(".maps");

struct prefix_map {
  __uint(type, BPF_MAP_TYPE_LPM_TRIE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, filter_max_prefixes);
  __type(key, struct filter_prefix);
  __type(value, __u64);
};
struct prefix_map banned_prefixes SEC(".maps");
struct prefix_map denied SEC(".maps");
struct prefix_map spared SEC(".maps");
struct prefix_map balancers SEC(".maps");

static __always_inline int holds(void* map, const void* key, __u64 now) {
  const __u64* until = bpf_map_lookup_elem(map, key);
  return until && now < *until;
}

// An ended ban hides a shorter one around it until it is removed. The engine drops those frames.
static __always_inline int is_banned(const struct filter_prefix* source, __u64 now) {
  struct filter_address client = source->address;
  if (!source->is_v4) client.words[2] = client.words[3] = 0;
  return (holds(&banned_clients, &client, now) || holds(&banned_prefixes, source, now)) &&
         !holds(&spared, source, now);
}

// Whatever a balancer sends but TCP stands for the client inside it, or else for nobody.
static __always_inline int find_client(const struct xdp_md* frame, struct ip_layer* layer,
                                       __u64 now) {
  const void* end = (const void*)(long)frame->data_end;
  if (!read_outer((const void*)(long)frame->data, end, layer)) return 0;
  if (layer->protocol == IPPROTO_TCP || !holds(&balancers, &layer->source, now)) return 1;
  return read_inner(end, layer);
}

static __always_inline int drop(__u32 reason) {
  __u64* count = bpf_map_lookup_elem(&drops, &reason);
  if (count) ++*count;
  return XDP_DROP;
}

SEC("xdp")
int headgate_filter(struct xdp_md* frame) {
  const __u64 now = bpf_ktime_get_coarse_ns();
  struct ip_layer client = {.source.bits = 32 + 128};
  const __u32 only = 0;
  if (role == filter_guard && !holds(&lease, &only, now)) return XDP_PASS;
  if (role != filter_inside && find_client(frame, &client, now)) {
    if (holds(&denied, &client.source, now)) return drop(filter_drop_denied);
    // A list may name a client behind NAT64 by either address. A ban names the IPv4 one.
    if (is_behind_nat64(&client.source.address) && !holds(&spared, &client.source, now)) {
      set_ipv4_source(&client, client.source.address.words[3]);
      if (holds(&denied, &client.source, now)) return drop(filter_drop_denied);
    }
    if (is_banned(&client.source, now)) return drop(filter_drop_banned);
  }
  if (role == filter_guard || !holds(&lease, &only, now)) return XDP_PASS;
  // The kernel takes a socket out of the map when its process ends.
  return bpf_redirect_map(&sockets, frame->rx_queue_index, XDP_PASS);
}

char licence_name[] SEC("license") = "Dual BSD/GPL";
