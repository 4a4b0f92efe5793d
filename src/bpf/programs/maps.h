// The layout of the maps, shared by the BPF programs and the C++ that fills them.
#pragma once

#include <linux/types.h>

enum {
  gate_max_queues = 64,
  gate_max_entries = 1 << 20,
  gate_max_prefixes = 1 << 24,  // A trie takes memory only for what it holds.
};

/// A guard has no sockets, and drops sources only while its lease lasts.
enum gate_role { gate_inside, gate_outside, gate_guard };

enum gate_drop { gate_drop_denied, gate_drop_banned, gate_drop_reasons };

/// An IPv6 address in network order. IPv4 is held as ::ffff:a.b.c.d.
struct gate_address {
  __u32 words[4];
};

/// The family leads, so that no IPv6 prefix holds an IPv4 address.
struct gate_prefix {
  __u32 bits;  ///< Counted from `is_v4` on.
  __u32 is_v4;
  struct gate_address address;
};
