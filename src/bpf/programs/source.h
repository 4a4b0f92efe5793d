// Finds the client of a frame as the engine does, or gives up and leaves the frame to the engine.
#pragma once

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "maps.h"

enum { max_tags = 2 };

// An IP header that has been read.
struct ip_layer {
  struct filter_prefix source;
  const __u8* payload;  // Null in a later fragment.
  __u32 size;           // As the header claims.
  __u8 protocol;
};

static __always_inline void set_ipv4_source(struct ip_layer* layer, __be32 address) {
  layer->source.is_v4 = 1;
  layer->source.address = (struct filter_address){{0, 0, bpf_htonl(0xffff), address}};
}

static __always_inline int read_ipv4(const struct iphdr* ip, const void* end,
                                     struct ip_layer* layer) {
  if ((const void*)(ip + 1) > end || ip->version != 4) return 0;
  set_ipv4_source(layer, ip->saddr);
  layer->size = bpf_ntohs(ip->tot_len);
  layer->protocol = ip->protocol;
  const int is_first = ip->ihl >= 5 && (ip->frag_off & bpf_htons(0x1fff)) == 0;
  layer->payload = is_first ? (const __u8*)ip + ip->ihl * 4 : 0;
  return 1;
}

// RFC 6052 §2.1.
static __always_inline int is_behind_nat64(const struct filter_address* source) {
  return source->words[0] == bpf_htonl(0x0064ff9b) && (source->words[1] | source->words[2]) == 0;
}

// It passes as ARP does, since the gateway may share a /64 with a banned client.
static __always_inline int is_neighbour_discovery(const struct ipv6hdr* ip, const void* end) {
  enum { icmpv6 = 58, router_solicitation = 133, redirect = 137 };
  const __u8* type = (const void*)(ip + 1);
  if ((const void*)(type + 1) > end) return 0;
  return ip->nexthdr == icmpv6 && ip->hop_limit == 255 && *type >= router_solicitation &&
         *type <= redirect;
}

static __always_inline int read_ipv6(const struct ipv6hdr* ip, const void* end,
                                     struct ip_layer* layer) {
  if ((const void*)(ip + 1) > end || ip->version != 6 || is_neighbour_discovery(ip, end)) return 0;
  const __u32* words = layer->source.address.words;
  __builtin_memcpy(&layer->source.address, &ip->saddr, sizeof layer->source.address);
  layer->source.is_v4 = (words[0] | words[1]) == 0 && words[2] == bpf_htonl(0xffff);
  layer->size = sizeof *ip + bpf_ntohs(ip->payload_len);
  layer->protocol = ip->nexthdr;
  layer->payload = (const void*)(ip + 1);
  // Linux's tunnels put their encapsulation limit in a header of eight bytes (RFC 2473 §5.1).
  const __u8* options = layer->payload;
  if (ip->nexthdr == IPPROTO_DSTOPTS && (const void*)(options + 8) <= end && options[1] == 0) {
    layer->protocol = options[0];
    layer->payload = options + 8;
  }
  return 1;
}

static __always_inline int read_ip(__u16 type, const void* at, const void* end,
                                   struct ip_layer* layer) {
  if (type == ETH_P_IP) return read_ipv4(at, end, layer);
  return type == ETH_P_IPV6 && read_ipv6(at, end, layer);
}

static __always_inline int read_outer(const void* frame, const void* end, struct ip_layer* layer) {
  const __be16* type = frame + 2 * ETH_ALEN;
  if ((const void*)(type + 1) > end) return 0;
  for (int tags = 0; tags < max_tags; tags++) {
    if (*type != bpf_htons(ETH_P_8021Q) && *type != bpf_htons(ETH_P_8021AD)) break;
    type += 2;
    if ((const void*)(type + 1) > end) return 0;
  }
  return read_ip(bpf_ntohs(*type), type + 1, end, layer);
}

static __always_inline __u16 type_of_protocol(__u8 protocol) {
  return protocol == IPPROTO_IPIP ? ETH_P_IP : protocol == IPPROTO_IPV6 ? ETH_P_IPV6 : 0;
}

// Replaces `layer` with the packet inside its IPIP, IP-in-IPv6, GRE or GUE. See net/tunnel.hpp.
static __always_inline int read_inner(const void* end, struct ip_layer* layer) {
  const __u8* at = layer->payload;
  if (!at || (const void*)(at + 12) > end) return 0;
  __u16 type = type_of_protocol(layer->protocol);
  __u32 header_size = 0;
  __u32 datagram_size = 0;
  if (layer->protocol == IPPROTO_GRE) {
    if ((at[0] & 0x40) != 0 || (at[1] & 7) != 0) return 0;
    type = at[2] << 8 | at[3];
    header_size = 4 + 4 * ((at[0] >> 7) + (at[0] >> 5 & 1) + (at[0] >> 4 & 1));
  } else if (layer->protocol == IPPROTO_UDP) {
    const __u8 first = at[8];
    datagram_size = at[4] << 8 | at[5];
    header_size = first < 0x20 ? 12 + 4 * (first & 0x1f) : 8;
    type = first < 0x20 ? type_of_protocol(at[9]) : first >> 4 == 4 ? ETH_P_IP : ETH_P_IPV6;
    if (datagram_size == 0) return 0;
  }
  return read_ip(type, at + header_size, end, layer) &&
         (datagram_size == 0 || header_size + layer->size == datagram_size);
}
