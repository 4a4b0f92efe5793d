#pragma once

#include "splicer.hpp"

namespace headgate::engine {

/// Finds out whether a client's segments come from the address that they name.
///
/// A handshake shows that. Without one the server is asked, by a segment that it must answer with
/// an acknowledgment or a reset. If no answer crosses, the server's segments may take another way,
/// and that is remembered for the server so that its later connections do not wait.
class SourceCheck {
 public:
  enum class Result : uint8_t {
    accepted,
    unknown,      ///< Only the server can tell.
    wrong,        ///< It does not finish the handshake that the server offered.
    offset_lost,  ///< Another process changed this connection, and its state is gone.
  };
  /// What to do when the server has not answered.
  enum class Silence : uint8_t { nothing, pass_unread, forget };

  SourceCheck(Environment& env, Endpoints& endpoints)
      : env_(env), endpoints_(endpoints), probes_(env.table) {}

  /// For every segment of a client that acknowledges.
  Result check(Connection& c, const Packet& packet) {
    const bool is_sure = c.source() == SourceProof::proven && c.place() != StreamPlace::lost;
    return is_sure ? Result::accepted : check_unsure(c, packet);
  }
  /// The usual case of check(): true if the segment proves a half-open connection.
  bool finish_handshake(Connection& c, const Packet& packet) {
    if (!c.server_seen() || packet.ack != c.server_read + c.offset) return false;
    if (!c.server_spoke) c.server_sent = c.server_read;
    prove(c);
    return true;
  }
  void prove(Connection& c) {
    c.prove_source();
    clear(c);
    if (c.retention() == Retention::closed) return;
    env_.table.move(c, c.offset != 0 ? Retention::pinned : Retention::established);
  }

  /// Asks the server about a segment whose result is `unknown`, until it answers.
  void ask(Connection& c, const Packet& packet);
  /// Has the server say how far it is, as a keep-alive probe does (RFC 9293 §3.8.4).
  void probe_once(const Connection& c, const Packet& packet);
  Silence on_wake(Connection& c);

  /// For a server's segment that opens or resets a connection, or belongs to an unknown one.
  /// `was_believed_unseen` takes back that some of its segments go another way.
  void note_server(const Packet& packet, bool was_believed_unseen = false) {
    const uint32_t server = name_of(packet, Side::inside);
    heard_[server % slots] = server;
    Unseen& unseen = unseen_[server % slots];
    if (unseen.server == server && (!unseen.only_some || was_believed_unseen)) unseen = {};
  }

  void clear(Connection& c) {
    if (c.has(flow::probe)) probes_.detach(c);
  }

 private:
  static constexpr size_t slots = 4093;

  struct Probe {
    net::Segment segment;
    base::Instant next_at;
    uint32_t server;
    uint8_t sent = 0;
  };
  struct Unseen {
    uint32_t server;
    bool only_some;  ///< Of its connections: it is heard on others.
  };

  /// For a server's address and port. Never zero.
  [[nodiscard]] uint32_t name_of(const Packet& packet, Side from) const {
    const base::Address address = from == Side::inside ? packet.source() : packet.destination();
    const uint64_t port = from == Side::inside ? packet.source_port : packet.destination_port;
    return base::fold_multiply(address.low ^ salt_, (address.high + (port << 48)) ^ ~salt_) | 1;
  }
  [[nodiscard]] bool was_heard(uint32_t server) const { return heard_[server % slots] == server; }
  Result check_unsure(Connection& c, const Packet& packet);
  Result check_handshake(Connection& c, const Packet& packet);
  void send_probe(const Connection& c, Probe& probe);

  Environment& env_;
  Endpoints& endpoints_;
  flow::Attached<Probe, flow::probe> probes_;
  uint64_t salt_ = env_.hasher.words(0, 0, slots);
  std::array<uint32_t, slots> heard_{};
  std::array<Unseen, slots> unseen_{};
};

}  // namespace headgate::engine
