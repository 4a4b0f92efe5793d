#pragma once

#include <cstdint>
#include <string_view>

#include "headgate/base/counter.hpp"

namespace headgate::engine {

/// Why a frame did not cross.
enum class Drop : uint8_t {
  denied,
  banned,
  packet_limit,
  connection_limit,
  refused,  ///< It belongs to a refused request or handshake, or follows one.
  bad_checksum,
  bad_header,
  fragment,
  urgent_data,
  out_of_window,
  out_of_order,  ///< It could not be read yet, and could not be held.
  altered_retransmission,
  duplicate_of_held,
  table_full,
  no_buffer,
  unknown_connection,  ///< Its server does not have the connection.
  count_,
};

/// Why traffic on an inspected port went unread. Counted once for a connection. `table_full` is
/// for a busy connection that had to be evicted, and goes unread until it is picked up again.
/// `encapsulated` counts frames, whose ports are not known.
enum class Uninspected : uint8_t {
  tunnel,
  h2c,
  midstream,
  table_full,
  not_tls,
  encapsulated,
  count_
};

/// Why a refusal closed its connection although `response.keep_alive` is on.
enum class Unsafe : uint8_t {
  head_in_pieces,
  body,
  client_closes,
  responses_unseen,
  count_,
};

enum class Event : uint8_t {
  bad_request,
  head_too_large,
  head_timed_out,
  head_over_client_cap,
  head_evicted,
  evicted_half_open,
  evicted_closed,
  evicted_idle,
  evicted_and_reset,
  reply_resent,
  reply_kept_connection,
  quota_headers_added,
  quota_headers_skipped,
  responses_lost,  ///< The place in a connection's responses was lost.
  hold_full,
  server_probed,        ///< It was asked whether it has a connection that we did not see open.
  changed_stream_lost,  ///< Such a connection had been changed by another process, and was reset.
  uncounted_reset,      ///< A connection was reset before a third request could pass uncounted.
  count_,
};

/// The names in JSON and metric labels.
std::string_view name(Drop reason);
std::string_view name(Uninspected reason);
std::string_view name(Unsafe reason);
std::string_view name(Event event);

/// Written by one engine, read by any thread. Requests and rules are counted by the policy.
struct Stats {
  base::Counters<Drop> drops;
  base::Counters<Uninspected> uninspected;
  base::Counters<Unsafe> closed_despite_keep_alive;
  base::Counters<Event> events;

  // Gauges.
  base::Counter connections;
  base::Counter connection_capacity;
  base::Counter half_open;
  base::Counter held_frames;
};

}  // namespace headgate::engine
