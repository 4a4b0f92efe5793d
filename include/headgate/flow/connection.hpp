#pragma once

#include <cstdint>

#include "headgate/flow/pool.hpp"
#include "headgate/http/body.hpp"

namespace headgate::flow {

/// What is being done with the client's bytes.
enum class Phase : uint8_t {
  http,          ///< They are read as requests.
  proxy_header,  ///< A PROXY header comes first.
  hello,         ///< A ClientHello comes first.
  searching,     ///< Our place in them is unknown. They pass until one begins a request.
  opaque,        ///< They pass unread.
  admitting,     ///< The connection's first packet is held for a decision.
  refusing,      ///< They stop here, while the responses before a refusal run out.
  // From here on the backend's end is gone.
  replied,  ///< They are acknowledged and discarded.
  dropped,
  reset,
};

/// Which of the table's lists a connection is on, in the order in which they are evicted.
enum class Standing : uint8_t {
  half_open,
  closed,
  unproven,  ///< Nothing shows that the server knows it: one-way traffic, a pick-up, or UDP.
  established,
  pinned,  ///< It could not be picked up again.
};
constexpr size_t standings = 5;

/// One cache line. The client's stream is numbered as the client numbers it, and the server's as
/// the server does, whatever is spliced between them.
struct alignas(64) Connection {
  uint64_t id;  ///< The keyed hash of its addresses, ports and tags. Zero in a free entry.
  http::Body request_body;
  http::Body response_body;

  uint32_t client_read;   ///< The first byte not yet read and let through.
  uint32_t client_acked;  ///< How far the server has acknowledged.
  union {
    uint32_t server_read;    ///< How far its responses have been followed.
    uint32_t refused_at_ms;  ///< Once the backend's end is gone.
  };
  uint32_t server_sent;  ///< Past its last byte; by the client's word while it is unseen.

  uint32_t server_timestamp;
  uint32_t seen_at_ms;
  Index journal;  ///< Client bytes that were read and may yet be retransmitted.
  Index anchor;   ///< State that few connections need.

  Phase phase;
  uint8_t awaited;       ///< Requests let through whose responses have not ended.
  uint8_t awaited_head;  ///< Bit n: the n-th of them is a HEAD.
  uint8_t mss_eighths;
  uint8_t client_scale : 4;
  uint8_t server_scale : 4;
  Standing standing;

  bool udp : 1;
  bool proven : 1;       ///< Both ends have acknowledged it, so its source is not forged.
  bool server_seen : 1;  ///< False throughout with direct server return.
  bool picked_up : 1;    ///< Our place in the requests is a guess, until a response confirms it.
  bool responses_lost : 1;
  bool shifted : 1;
  bool swallowing : 1;    ///< The body being skipped is a refused request's.
  bool journal_lost : 1;  ///< It was evicted with bytes still unacknowledged.
  bool waits_for_journal : 1;
  bool client_fin : 1;
  bool server_fin : 1;
  bool server_spoke : 1;  ///< Since the client last sent data to a connection that is refusing.
  bool counted_unread : 1;
  bool refusal_drops : 1;
  bool refusal_resets : 1;
  bool pipelines_unseen : 1;  ///< It has pipelined requests, and their responses take another way.

  static constexpr unsigned max_head_depth = 8;
  static constexpr unsigned max_awaited = 255;

  /// Both directions are read as HTTP from a known place, and nothing is held or spliced.
  [[nodiscard]] bool is_ordinary() const {
    return phase == Phase::http && anchor == none && server_seen && !picked_up && !responses_lost &&
           !journal_lost;
  }
  [[nodiscard]] bool backend_gone() const { return phase >= Phase::replied; }
  [[nodiscard]] bool follows_responses() const {
    return server_seen && !responses_lost && !server_fin;
  }
  /// The server's window is never wider than this.
  [[nodiscard]] uint32_t max_server_window() const { return 0xffffU << server_scale; }
};
static_assert(sizeof(Connection) == 64);

}  // namespace headgate::flow
