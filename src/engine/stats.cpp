#include "headgate/engine/stats.hpp"

namespace headgate::engine {

std::string_view name(Drop reason) {
  switch (reason) {
    case Drop::denied: return "denied";
    case Drop::banned: return "banned";
    case Drop::packet_limit: return "packet_limit";
    case Drop::connection_limit: return "connection_limit";
    case Drop::refused: return "refused";
    case Drop::bad_checksum: return "bad_checksum";
    case Drop::bad_header: return "bad_header";
    case Drop::fragment: return "fragment";
    case Drop::urgent_data: return "urgent_data";
    case Drop::out_of_window: return "out_of_window";
    case Drop::out_of_order: return "out_of_order";
    case Drop::altered_retransmission: return "altered_retransmission";
    case Drop::duplicate_of_held: return "duplicate_of_held";
    case Drop::table_full: return "table_full";
    case Drop::no_buffer: return "no_buffer";
    case Drop::unknown_connection: return "unknown_connection";
    case Drop::count_: break;
  }
  return {};
}

std::string_view name(Uninspected reason) {
  switch (reason) {
    case Uninspected::tunnel: return "tunnel";
    case Uninspected::h2c: return "h2c";
    case Uninspected::midstream: return "midstream";
    case Uninspected::table_full: return "table_full";
    case Uninspected::not_tls: return "not_tls";
    case Uninspected::encapsulated: return "encapsulated";
    case Uninspected::count_: break;
  }
  return {};
}

std::string_view name(Unsafe reason) {
  switch (reason) {
    case Unsafe::head_in_pieces: return "head_in_pieces";
    case Unsafe::body: return "body";
    case Unsafe::client_closes: return "client_closes";
    case Unsafe::responses_unseen: return "responses_unseen";
    case Unsafe::count_: break;
  }
  return {};
}

std::string_view name(Event event) {
  switch (event) {
    case Event::bad_request: return "bad_request";
    case Event::head_too_large: return "head_too_large";
    case Event::head_timed_out: return "head_timed_out";
    case Event::head_over_client_cap: return "head_over_client_cap";
    case Event::head_evicted: return "head_evicted";
    case Event::evicted_half_open: return "evicted_half_open";
    case Event::evicted_closed: return "evicted_closed";
    case Event::evicted_idle: return "evicted_idle";
    case Event::evicted_and_reset: return "evicted_and_reset";
    case Event::reply_resent: return "reply_resent";
    case Event::reply_kept_connection: return "reply_kept_connection";
    case Event::quota_headers_added: return "quota_headers_added";
    case Event::quota_headers_skipped: return "quota_headers_skipped";
    case Event::responses_lost: return "responses_lost";
    case Event::hold_full: return "hold_full";
    case Event::server_probed: return "server_probed";
    case Event::changed_stream_lost: return "changed_stream_lost";
    case Event::uncounted_reset: return "uncounted_reset";
    case Event::count_: break;
  }
  return {};
}

}  // namespace headgate::engine
