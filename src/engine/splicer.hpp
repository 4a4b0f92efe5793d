#pragma once

#include "endpoints.hpp"
#include "headgate/flow/retransmit_store.hpp"
#include "headgate/flow/splice.hpp"
#include "headgate/net/edit.hpp"
#include "headgate/net/icmp.hpp"

namespace headgate::engine {

/// Inserts into the server's stream, cuts from the client's, and translates between what the two
/// ends then count.
///
/// A connection may be changed only if the client has known the server's numbers with a large
/// offset since the SYN-ACK. A segment that is not translated, because it went round this engine,
/// is then far behind the client's window, or acknowledges what the server never sent. Either is
/// discarded (RFC 9293 §3.10.7.4), so the connection pauses and no byte is misplaced.
class Splicer {
 public:
  Splicer(Environment& env, Endpoints& endpoints);

  /// For a new connection whose SYN-ACK is in hand, if the configuration changes streams.
  void offer_offset(Connection& c, const Packet& syn_ack);
  /// Whether a client's acknowledgment shows an offset that we know nothing of.
  static bool shows_lost_offset(const Connection& c, uint32_t ack) {
    return c.offset == 0 && ack - c.server_sent - (1U << 30) < 1U << 31;
  }
  void stop_offering() { offers_ = false; }
  void stop_changing() { offers_ = changes_ = false; }
  [[nodiscard]] bool may_change(const Connection& c) const;
  /// Whether `more` insertions would have to wait for the client to acknowledge some.
  [[nodiscard]] bool is_full(const Connection& c, size_t more) const {
    const Record* record = records_.find(c);
    return record != nullptr && (record->insertions.size() + more >= flow::Edits::capacity ||
                                 record->cuts.size() == flow::Edits::capacity);
  }

  [[nodiscard]] flow::Splice splice(const Connection& c) const {
    const Record* record = records_.find(c);
    if (record == nullptr) return {{c.offset, 0}, {}, {}};
    return {{c.offset, record->cut}, record->insertions.all(), record->cuts.all()};
  }
  /// Past all that the client has been sent, as it numbers it.
  [[nodiscard]] uint32_t sent_to_client(const Connection& c) const {
    return c.has(flow::edits) ? splice(c).seq_to_client(c.server_sent) : c.server_sent + c.offset;
  }

  Disposed to_server(Connection& c, OwnedPacket&& packet) {
    if (c.offset != 0) return translate_to_server(c, std::move(packet));
    return env_.outbox.send(Side::inside, std::move(packet));
  }
  Disposed to_client(Connection& c, OwnedPacket&& packet) {
    if (c.offset != 0) return translate_to_client(c, std::move(packet));
    return env_.outbox.send(Side::outside, std::move(packet));
  }
  /// Gives an ICMP error about a changed segment the number that its sender knows it by. Otherwise
  /// the sender ignores it (RFC 5927 §4.1), and never learns of a narrow path.
  void translate_quote(Connection& c, const net::Quote& quote, Side from);

  /// Takes the bytes from `client_read` on out of the stream, as far as they are skip()ped.
  void cut(Connection& c, uint32_t size) { records_.attach(c).left_to_cut = size; }
  [[nodiscard]] bool is_cutting(const Connection& c) const {
    return c.has(flow::edits) && records_[c].left_to_cut > 0;
  }
  /// Moves `client_read` on.
  void skip(Connection& c, uint32_t size);

  // These return false for want of memory. A reply is sent after the segment in hand.
  bool insert_fields(Connection& c, std::string_view text, uint32_t before_byte);
  bool insert_reply(Connection& c, std::string_view text);
  /// Sends the inserted replies that have not gone out yet.
  void send_new_replies(Connection& c);

  /// For a connection that has edits.
  void on_client_ack(Connection& c, uint32_t ack);
  /// Sends unacknowledged replies again when that is due, and in the end gives up.
  void on_wake(Connection& c);
  void clear(Connection& c);

  void save(const Connection& c, SnapshotWriter& out) const;
  bool load(Connection& c, SnapshotReader& in);

 private:
  /// Kept while an edit is unacknowledged, and for good once anything has been cut.
  struct Record {
    uint32_t cut = 0;
    uint32_t left_to_cut = 0;
    flow::Index text = flow::no_index;  ///< Of the insertions, as the client numbers it.
    uint32_t acked;
    uint32_t sent;
    uint8_t resends = 0;
    base::Instant resend_at = base::never;
    flow::Edits insertions;
    flow::Edits cuts;
  };
  static_assert(sizeof(Record) == 296, "part of the snapshot");

  Disposed translate_to_server(Connection& c, OwnedPacket&& packet);
  Disposed translate_to_client(Connection& c, OwnedPacket&& packet);
  Disposed send_grown(const Connection& c, OwnedPacket&& packet, const flow::Splice& splice);
  bool insert(Connection& c, std::string_view text, flow::Edit edit);
  [[nodiscard]] net::Segment from_server(const Connection& c) const;
  bool send_replies(const Connection& c, uint32_t from);
  void acknowledge_cuts(Connection& c);

  Environment& env_;
  Endpoints& endpoints_;
  flow::Attached<Record, flow::edits> records_;
  flow::RetransmitStore texts_;
  bool changes_;
  bool offers_ = changes_;  ///< An offset, to new connections.
};

}  // namespace headgate::engine
