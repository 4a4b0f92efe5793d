#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/check.hpp"
#include "headgate/http/request.hpp"
#include "headgate/tls/client_hello.hpp"

namespace headgate::policy {

/// Something to be counted: a request, a handshake, a new connection or a packet.
struct Request {
  enum class Kind : uint8_t {
    http,        ///< Meets `requests` rules.
    handshake,   ///< Meets `handshakes` rules.
    connection,  ///< Meets `connections` and `open_connections` rules.
    packet,      ///< Meets `packets` and `bytes` rules.
  };

  base::Address peer;                       ///< The packet's source.
  const base::Address* proxied = nullptr;   ///< What a PROXY header claimed, trusted or not.
  const http::RequestHead* head = nullptr;  ///< For http.
  const tls::ClientHello* hello = nullptr;  ///< For a handshake.
  uint32_t bytes = 0;                       ///< For a packet: its size at the IP layer.
  uint32_t cookie = 0;                      ///< Comes back from Decider::next_woken().
  uint16_t port = 0;                        ///< The server's. Zero where the protocol has none.
  Kind kind = Kind::http;
  bool proven = false;   ///< The source is not forged, so a refusal may count toward a ban.
  bool may_hold = true;  ///< False: the verdict is never `delay` or `wait`.
  /// `peer` is the address that a terminator saw. Nothing has dropped it yet, so decide() refuses
  /// it if it is denied or banned.
  bool from_terminator = false;
};

enum class Verdict : uint8_t {
  allow,
  delay,   ///< Admitted and charged, to be let go at `release_at`.
  refuse,  ///< Charged to no rule.
  wait,    ///< Redis must answer first. Nothing is counted yet.
};

enum class Block : uint8_t { none, denied, banned };

/// All that the text of a reply or of quota headers depends on, besides the configuration.
struct Reply {
  enum class Kind : uint8_t { limited, missing_key, bad_request, head_too_large };
  static constexpr uint32_t no_quota = 0;

  uint32_t date = 0;  ///< Unix seconds.
  uint32_t retry_after = 0;
  uint32_t reset = 0;
  uint32_t remaining = 0;
  uint32_t quota = no_quota;  ///< Names the rule and plan nearest exhaustion.
  uint8_t origin = 0;         ///< One more than the index in `response.cors`, or zero.
  Kind kind = Kind::limited;
  bool omit_body = false;   ///< It answers HEAD.
  bool keep_alive = false;  ///< Otherwise it says "Connection: close".

  bool operator==(const Reply&) const = default;
};
static_assert(sizeof(Reply) == 24);

/// What a later event needs to find a decision's buckets again: a response, or the end of a request
/// or connection. Plain bytes that outlive a reload, but mean nothing to another process.
struct Ticket {
  /// One rule's part. Only the policy reads it.
  struct Entry {
    uint64_t key;
    uint32_t cost;
    uint16_t settlement;
    uint8_t charged;  ///< A bit for each limit, here and in the next.
    uint8_t overflowed;
  };

  base::Instant admitted_at;
  uint32_t size;
  std::array<Entry, config::max_deferred_rules> entries;
};

using WaitId = uint32_t;

struct Decision {
  Verdict verdict = Verdict::allow;
  config::Action action = config::Action::reply;  ///< For a refusal.
  bool has_ticket = false;
  WaitId wait = 0;           ///< For `wait`.
  base::Instant release_at;  ///< For `delay`.
  Reply reply;               ///< For a refusal; when admitted, only with `response.on_allowed`.
  /// The rule that refused or delayed it, or "deny" or "ban". It lasts until Decider::refresh().
  std::string_view rule;
  Ticket ticket;  ///< Unset unless `has_ticket`.
};

}  // namespace headgate::policy
