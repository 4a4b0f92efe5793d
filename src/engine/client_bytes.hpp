#pragma once

#include "endpoints.hpp"
#include "headgate/flow/list.hpp"
#include "headgate/flow/retransmit_store.hpp"
#include "headgate/http/head_end.hpp"

namespace headgate::engine {

/// A head, hello or PROXY header that has only partly come.
struct Unfinished {
  uint32_t start;
  uint32_t needed;  ///< The size at which a hello or PROXY header is scanned again.
  http::HeadEnd end;
};

/// Copies of the client's bytes that were read. They are kept until the server acknowledges them,
/// so that a retransmission cannot bring it others, and until their head is whole.
class ClientBytes {
 public:
  ClientBytes(Environment& env, Endpoints& endpoints);

  [[nodiscard]] bool has_room(size_t size) const { return store_.has_room(size); }
  /// False if the connection must wait for the server to acknowledge earlier bytes.
  bool make_room(Connection& c, size_t size);
  /// The bytes at `client_read`.
  void keep(Connection& c, std::string_view bytes) {
    store_.append(c.copied, env_.table.index_of(c), c.client_read, bytes);
  }
  [[nodiscard]] bool agree_with(const Connection& c, const Packet& packet) const {
    return store_.agrees(c.copied, packet.seq, packet.text());
  }
  /// Up to `seq`, short of an unfinished head.
  void release(Connection& c, uint32_t seq) {
    if (c.has(flow::unfinished_head)) seq = flow::earlier(seq, heads_[c].head.start);
    store_.release_before(c.copied, seq);
  }
  /// For a connection without an unfinished head.
  void release_all(Connection& c) { store_.clear(c.copied); }

  Unfinished* unfinished(const Connection& c) {
    return c.has(flow::unfinished_head) ? &heads_[c].head : nullptr;
  }
  /// Returns the client's oldest unfinished head, if it now has too many.
  Connection* begin(Connection& c, const Packet& packet, const Unfinished& head);
  /// All of it has come, and it only waits for a decision.
  void stop_counting(const Connection& c);
  void finish(Connection& c);
  /// The unfinished bytes, followed by `piece`, in the scratch buffer.
  std::string_view gather(const Connection& c, std::string_view piece);
  [[nodiscard]] base::Instant deadline(const Connection& c) const {
    return c.has(flow::unfinished_head) ? heads_[c].deadline : base::never;
  }

  /// Between bursts: a connection whose unfinished head must be given up to leave room for the next
  /// burst, if any. It frees the copies of others by itself.
  Connection* next_to_evict() {
    return oldest_.size > max_heads_ || store_.blocks_available() < spare_blocks ? find_victim()
                                                                                 : nullptr;
  }

  void save(const Connection& c, SnapshotWriter& out) const;
  bool load(Connection& c, bool has_head, SnapshotReader& in);

 private:
  /// What a burst of jumbo frames can take.
  static constexpr uint32_t spare_blocks = 2048;

  struct Record {
    Unfinished head;
    base::Instant deadline;
    std::optional<uint16_t> client;  ///< While it counts toward that client's share.
  };

  Record& add(Connection& c, const Unfinished& head);
  Connection* find_victim();

  Environment& env_;
  Endpoints& endpoints_;
  flow::RetransmitStore store_;
  flow::Attached<Record, flow::unfinished_head> heads_;
  uint32_t max_heads_;
  flow::List oldest_;
  base::TableMemory<flow::Neighbours> oldest_links_;
  base::TableMemory<flow::List> by_client_{Environment::client_slots, base::Paging::on_use};
  base::TableMemory<flow::Neighbours> client_links_;
};

}  // namespace headgate::engine
