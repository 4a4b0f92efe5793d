#pragma once

#include <cstdint>
#include <optional>

#include "headgate/flow/connection.hpp"
#include "headgate/flow/deadlines.hpp"
#include "headgate/flow/held_frames.hpp"
#include "headgate/flow/list.hpp"
#include "headgate/flow/splice.hpp"
#include "headgate/http/head_end.hpp"
#include "headgate/net/forge.hpp"
#include "headgate/policy/decision.hpp"
#include "ledger.hpp"

// State that an ordinary connection does without, and does not pay for.
namespace headgate::engine {

/// What lasts: enough to reach both ends unprompted, and what could not be learned again.
struct Anchor {
  net::Route route;
  std::optional<uint32_t> client_timestamp;
  flow::Index work;
  flow::Shift shift;
  /// The acknowledgment that `shift` was settled by. An older one, as in a held frame, would
  /// translate to one that is too old for the server to accept (RFC 5961 §5.2).
  std::optional<uint32_t> least_ack;
  std::optional<base::Address> proxied;
  std::optional<policy::Ticket> open_ticket;
};

/// A head, hello or PROXY header whose first bytes are in a journal.
struct Unfinished {
  uint32_t start;
  uint32_t needed;  ///< The size at which a hello or PROXY header is scanned again.
  http::HeadEnd end;
};

/// Why the client's next bytes are held.
enum class Pause : uint8_t {
  none,
  for_turn,  ///< A leaky bucket's.
  for_redis,
  for_responses,  ///< What they mean, or the room to track them, depends on earlier responses.
  // The wait is over, and the first held frame is about to be read again.
  granted,
  answered,
};

/// What passes: a connection gives it back as soon as all of it is empty.
struct Work {
  flow::Index connection;
  Pause pause;
  uint8_t resends;
  std::optional<uint16_t> client_slot;  ///< While its request counts toward its client's cap.

  std::optional<Unfinished> request;
  std::optional<Unfinished> response;
  flow::Index response_bytes;
  flow::Index inserted_bytes;  ///< A journal, as the client numbers them.
  uint32_t inserted_acked;
  uint32_t inserted_sent;

  flow::HeldFrames::Queue from_client;
  flow::HeldFrames::Queue from_server;

  base::Instant request_deadline;
  base::Instant held_deadline;
  base::Instant resend_at;

  flow::Edits insertions;
  flow::Edits cuts;
  Ledger ledger;
  policy::Decision decision;  ///< The one that a pause is for.

  [[nodiscard]] bool paused() const { return pause != Pause::none && pause < Pause::granted; }
  [[nodiscard]] bool deciding() const {
    return pause == Pause::for_turn || pause == Pause::for_redis;
  }
  [[nodiscard]] bool holds_frames() const { return from_client.size + from_server.size > 0; }
  [[nodiscard]] bool empty() const {
    return !request && !response && !holds_frames() && insertions.empty() && cuts.empty() &&
           ledger.empty();
  }
  [[nodiscard]] base::Instant deadline() const;
};

class Extras {
 public:
  /// Unfinished heads from one client. Honest ones finish within a round trip.
  static constexpr uint32_t unfinished_per_client = 256;

  Extras(uint32_t entries, uint32_t held_frames);

  // These make the record if the connection has none. Between bursts, room is made for one burst's.
  Anchor& anchor(flow::Connection& connection, const net::Packet& packet, net::Side from);
  Work& work(const flow::Connection& anchored, flow::Index index);

  Anchor& anchor_of(const flow::Connection& connection) { return anchors_[connection.anchor]; }
  Work* work_of(const flow::Connection& connection) {
    if (connection.anchor == flow::none) return nullptr;
    const flow::Index index = anchor_of(connection).work;
    return index == flow::none ? nullptr : &works_[index];
  }

  void release_work(flow::Connection& connection);
  void release_anchor(flow::Connection& connection);

  void begin_request(Work& work, const Unfinished& request, uint64_t client_hash);
  /// All of it has come, and it only waits for a decision.
  void stop_counting_request(Work& work);
  void end_request(Work& work);
  /// The oldest unfinished request of all, or of one client that has too many.
  Work* oldest_request() { return at(requests_.front); }
  Work* over_client_cap(const Work& newest);
  [[nodiscard]] bool too_many_requests() const { return requests_.size > max_requests_; }

  void schedule(const Work& work) { deadlines_.set(works_.index_of(work), work.deadline()); }
  [[nodiscard]] base::Instant first_deadline() const { return deadlines_.first(); }
  Work& first_due() { return works_[deadlines_.first_record()]; }

  [[nodiscard]] uint32_t works_available() const { return works_.available(); }
  /// The records in use, by turns.
  Work& next_work();

 private:
  Work* at(flow::Index index) { return index == flow::none ? nullptr : &works_[index]; }

  uint32_t max_requests_;
  flow::Pool<Anchor> anchors_;
  flow::Pool<Work> works_;
  flow::Deadlines deadlines_;
  flow::Index hand_ = flow::none;

  flow::List requests_;
  base::TableMemory<flow::Link> request_links_;
  base::TableMemory<flow::List> clients_;
  base::TableMemory<flow::Link> client_links_;
};

}  // namespace headgate::engine
