// DPDK's AF_XDP driver insists on attaching a program, with a map of this name. This one leaves all
// traffic to the bypass until filter.bpf.c replaces it.
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "maps.h"

struct {
  __uint(type, BPF_MAP_TYPE_XSKMAP);
  __uint(max_entries, filter_max_queues);
  __type(key, __u32);
  __type(value, __u32);
} xsks_map SEC(".maps");

SEC("xdp")
int headgate_start(struct xdp_md* frame) { return XDP_PASS; }

char licence_name[] SEC("license") = "Dual BSD/GPL";
