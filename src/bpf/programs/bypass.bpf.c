// TC ingress on a port: what no worker took goes straight out of the other port, or nowhere.
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

const volatile __u32 other_port SEC(".rodata.setting") = 0;  // An interface index. Zero blocks.

SEC("tc")
int headgate_bypass(struct __sk_buff* frame) {
  return other_port ? bpf_redirect(other_port, 0) : TC_ACT_SHOT;
}

char licence_name[] SEC("license") = "Dual BSD/GPL";
