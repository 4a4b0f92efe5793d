#pragma once

#include "client_bytes.hpp"
#include "held_frames.hpp"
#include "pick_up.hpp"
#include "refusals.hpp"
#include "response_reader.hpp"

namespace headgate::engine {

/// The request that a segment seems to begin with, found before its connection is looked at. The
/// segment's checksums hold, and the head is not too large.
struct Lookahead {
  policy::Request& request;
  const policy::Prepared& prepared;
};

/// Reads the client's bytes, in order, as PROXY header, hello, heads and bodies, and has each
/// request judged.
class ClientReader {
 public:
  ClientReader(Environment& env, Endpoints& endpoints, HeldFrames& held, Splicer& splicer,
               PickUp& pick_up, ResponseReader& responses, Refusals& refusals, ClientBytes& bytes)
      : env_(env),
        endpoints_(endpoints),
        held_(held),
        splicer_(splicer),
        pick_up_(pick_up),
        responses_(responses),
        refusals_(refusals),
        bytes_(bytes) {}

  /// Reads from `client_read` on, and moves it past the bytes that may cross. It stops short of the
  /// segment's end for a refusal, a pause or want of memory.
  void read(Connection& c, const Packet& packet, Lookahead* ahead);
  /// Decides on the request whose head ends in this packet, and acts on that. True if reading goes
  /// on past the head; false for a pause or a closing refusal.
  bool judge(Connection& c, const Packet& packet, policy::Request& request,
             const policy::Prepared* prepared);
  /// Moves `client_read` past bytes that were judged or need not be.
  void consume(Connection& c, std::string_view bytes) {
    if (splicer_.is_cutting(c)) [[unlikely]]
      return splicer_.skip(c, bytes.size());
    bytes_.keep(c, bytes);
    c.client_read += bytes.size();
  }

  /// Moves past `size` bytes if they are all a body's data, which need not have been seen.
  bool skip_body(Connection& c, uint32_t size);
  /// Goes on from `seq`, with no idea of what came before it.
  void jump_to(Connection& c, uint32_t seq);
  /// An unfinished head can be kept no longer. It must not pass unread.
  void give_up_head(Connection& c, Event why);

  static bool looks_like_hello(std::string_view bytes) {
    return bytes.size() > 5 && bytes.starts_with("\x16\x03") && bytes[5] == 1;
  }

 private:
  // Each reads the next thing in a segment, and returns how many bytes may cross. Zero stops.
  size_t read_next(Connection& c, const Packet& packet, std::string_view rest, Lookahead* ahead);
  size_t read_head(Connection& c, const Packet& packet, std::string_view rest, Lookahead* ahead);
  size_t scan_head(Connection& c, const Packet& packet, std::string_view bytes,
                   std::string_view rest);
  size_t read_body(Connection& c, const Packet& packet, std::string_view rest);
  size_t read_preamble(Connection& c, const Packet& packet, std::string_view rest);
  size_t read_hello(Connection& c, const Packet& packet, std::string_view bytes,
                    std::string_view rest);
  size_t read_proxy_header(Connection& c, const Packet& packet, std::string_view bytes,
                           std::string_view rest);
  size_t need_more(Connection& c, const Packet& packet, std::string_view rest,
                   const Unfinished& head);
  size_t pass_unread(Connection& c, const Packet& packet, std::string_view rest);
  size_t pass_unjudged(Connection& c, const Packet& packet, std::string_view bytes);
  size_t stop_uncounted(Connection& c, const Packet& packet);
  size_t stop_reading(Connection& c, std::string_view rest);
  size_t reject(Connection& c, const Packet& packet, std::string_view rest, Event why);

  bool find_place(Connection& c, const Packet& packet, std::string_view rest);
  void fall_out_of_step(Connection& c);
  void abandon_guess(Connection& c);
  bool swallow(Connection& c, const http::RequestHead& head, policy::Reply reply);
  [[nodiscard]] policy::Request request_from(const Connection& c, const Packet& packet,
                                             policy::Request::Kind kind) const;

  Environment& env_;
  Endpoints& endpoints_;
  HeldFrames& held_;
  Splicer& splicer_;
  PickUp& pick_up_;
  ResponseReader& responses_;
  Refusals& refusals_;
  ClientBytes& bytes_;
};

}  // namespace headgate::engine
