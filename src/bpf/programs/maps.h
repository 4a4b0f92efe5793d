// The layout of the maps, shared by the BPF programs and the C++ that fills them.
#pragma once

#include <linux/types.h>

enum {
  filter_max_queues = 64,
  filter_max_entries = 1 << 20,
  filter_max_prefixes = 1 << 24,  // A trie takes memory only for what it holds.
};

/// A guard has no sockets, and drops sources only while its lease lasts.
enum filter_role { filter_inside, filter_outside, filter_guard };

enum filter_drop { filter_drop_denied, filter_drop_banned, filter_drop_reasons };

/// An IPv6 address in network order. IPv4 is held as ::ffff:a.b.c.d.
struct filter_address {
  __u32 words[4];
};

/// The family leads, so that no IPv6 prefix holds an IPv4 address.
struct filter_prefix {
  __u32 bits;  ///< Counted from `is_v4` on.
  __u32 is_v4;
  struct filter_address address;
};
