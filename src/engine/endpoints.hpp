#pragma once

#include <optional>

#include "environment.hpp"
#include "headgate/net/envelope.hpp"

namespace headgate::engine {

/// Who is at a connection's ends, and how to send them a segment of our own. The table knows a
/// connection only by a hash, so this is kept for those that may need a segment unprompted.
class Endpoints {
 public:
  explicit Endpoints(Environment& env)
      : env_(env), records_(env.table), envelopes_(env.table.capacity(), base::Paging::on_use) {}

  void remember(Connection& c, const Packet& packet, Side from);
  void forget(Connection& c);
  /// Whether the record holds what no later segment would tell.
  [[nodiscard]] bool are_irreplaceable(const Connection& c) const {
    return c.has(flow::endpoints) &&
           (records_[c].proxied || records_[c].envelope != flow::no_index);
  }

  /// A balancer's packets do not show the way to the client, but the server's do.
  void note_server(const Connection& c, const Packet& packet);
  void note_client(const Connection& c, const Packet& packet);
  [[nodiscard]] std::optional<uint32_t> client_timestamp(const Connection& c) const {
    return records_[c].client_timestamp;
  }

  /// As in a segment's header, and so scaled.
  void note_server_window(const Connection& c, uint16_t window) {
    if (Record* record = records_.find(c)) record->server_window = window;
  }
  [[nodiscard]] uint16_t server_window(const Connection& c) const {
    return records_[c].server_window;
  }

  /// The client that a trusted proxy named in its PROXY header.
  void set_proxied(const Connection& c, base::Address client) { records_[c].proxied = client; }
  [[nodiscard]] const base::Address* proxied(const Connection& c) const {
    return c.has(flow::endpoints) && records_[c].proxied ? &*records_[c].proxied : nullptr;
  }

  /// To an end that is remembered.
  void send(const Connection& c, Side to, const net::Segment& segment);
  /// The same with `route`, from a segment in hand, to serve if they are not.
  void send(const Connection& c, const net::Route& route, Side to, const net::Segment& segment) {
    if (c.has(flow::endpoints)) [[unlikely]]
      return send(c, to, segment);
    env_.outbox.send_forged(route, to, segment);
  }
  /// Answers as a host without the connection would (RFC 9293 §3.10.7.1).
  void answer_with_reset(const Connection& c, const Packet& packet, Side from);

  void save(const Connection& c, SnapshotWriter& out) const;
  void load(Connection& c, SnapshotReader& in);

 private:
  struct Record {
    net::Route route;
    std::optional<uint32_t> client_timestamp;
    std::optional<base::Address> proxied;
    flow::Index envelope = flow::no_index;
    uint16_t server_window = 0;
  };
  static_assert(sizeof(Record) == 112, "part of the snapshot");

  Environment& env_;
  flow::Attached<Record, flow::endpoints> records_;
  flow::RecordPool<net::Envelope> envelopes_;
};

}  // namespace headgate::engine
