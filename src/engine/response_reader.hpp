#pragma once

#include "headgate/http/head_end.hpp"
#include "headgate/http/response.hpp"
#include "pending_responses.hpp"
#include "splicer.hpp"

namespace headgate::engine {

/// Follows the server's bytes, in order, as responses. It matches each with its request, tells the
/// policy of it, and has quota headers and the engine's own replies inserted in their turn.
class ResponseReader {
 public:
  ResponseReader(Environment& env, Endpoints& endpoints, Splicer& splicer);

  /// Whether another request has to wait until more responses have come.
  [[nodiscard]] bool is_full(const Connection& c) const;
  /// A request is let through. Its ticket, if it has one, is ended here.
  void expect(Connection& c, const Packet& packet, const http::RequestHead& head,
              const policy::Decision& decision) {
    if (c.responses() != Responses::followed) [[unlikely]]
      try_to_follow(c, packet);
    if (decision.has_ticket || head.wants_upgrade || head.is_connect ||
        decision.reply.quota != policy::Reply::no_quota) {
      add_pending(c, head, decision);
    }
    if (head.is_head && c.awaited < Connection::max_head_depth) c.awaited_head |= 1 << c.awaited;
    if (c.awaited < Connection::max_awaited) ++c.awaited;
  }
  /// A request was cut out of the stream, and this is sent in its response's place.
  void owe_reply(Connection& c, const policy::Reply& reply);
  /// The last request will never reach the server whole. True if it has been answered already.
  bool withdraw(Connection& c);

  /// Reads the next segment of a connection with nothing pending, if it holds no more than a final
  /// head and data of that response. Otherwise changes nothing.
  static bool read_simple(Connection& c, const Packet& packet);
  /// Follows the responses to the segment's end. Any gap before it must lie within a body's data.
  void read(Connection& c, const Packet& packet);

  /// Our place in the responses is unknown, until a client that has them all asks again.
  void lose(Connection& c);
  /// The same where the client could have brought it about, to keep a status from being charged.
  void lose_and_charge(Connection& c);
  /// No more of the pending responses will be seen.
  void clear(Connection& c);

  /// Whether the client's numbers for the server's later bytes are not yet known.
  [[nodiscard]] bool will_insert(const Connection& c) const {
    return c.has(flow::pending_responses) && records_[c].pending.inserts();
  }
  [[nodiscard]] uint32_t tickets() const { return tickets_.used(); }

  /// Tickets are ended first, since they mean nothing to another process.
  void save(const Connection& c, SnapshotWriter& out);
  bool load(Connection& c, SnapshotReader& in);

 private:
  struct Record {
    flow::Index head_bytes = flow::no_index;  ///< Of a head that does not lie in one segment.
    uint32_t head_start;
    http::HeadEnd head_end;
    PendingResponses pending;
  };
  static_assert(sizeof(Record) == 16 + 8 * (8 + sizeof(policy::Reply)), "part of the snapshot");

  void try_to_follow(Connection& c, const Packet& packet);
  void add_pending(Connection& c, const http::RequestHead& head, const policy::Decision& decision);
  void end_ticket(PendingResponse& item);
  void end_response(Connection& c);
  void insert_due_replies(Connection& c);
  bool read_head(Connection& c, const Packet& packet, std::string_view rest);
  bool read_head_in_pieces(Connection& c, const Packet& packet, std::string_view rest);
  void take_head(Connection& c, const Packet& packet, const http::ResponseHead& head,
                 std::string_view text, uint32_t start);
  void add_quota(Connection& c, const policy::Reply& quota, std::string_view head, uint32_t at);
  void open_tunnel(Connection& c, const Packet& packet);
  void tidy(Connection& c);

  Environment& env_;
  Endpoints& endpoints_;
  Splicer& splicer_;
  flow::Attached<Record, flow::pending_responses> records_;
  flow::RecordPool<policy::Ticket> tickets_;
  flow::RetransmitStore heads_;
  std::array<char, policy::max_reply_bytes> quota_text_;
};

}  // namespace headgate::engine
