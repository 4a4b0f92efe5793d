#pragma once

#include <string_view>

#include "endpoints.hpp"

namespace headgate::engine {

/// Bounds the requests that pass uncounted on a connection that was not read from its start.
///
/// There no framing can be trusted, but every request has "HTTP/1.x" at the end of a line. So
/// whatever passes without being judged is searched for that, and only two may pass. A third could
/// be text in an upload, so it waits: a server that stays silent is taken to be receiving one.
class PickUp {
 public:
  PickUp(Environment& env, Endpoints& endpoints)
      : env_(env), endpoints_(endpoints), records_(env.table) {}

  /// Whether unjudged bytes must come in order and go through let_pass().
  [[nodiscard]] bool screens(const Connection& c) const {
    return c.place() != Place::known && c.protocol() == Protocol::http && c.server_seen() &&
           !env_.watching && !(c.has(flow::pick_up) && records_[c].upload == Upload::presumed);
  }

  /// Whether bytes that look like a request may be taken for one, where the place is lost.
  [[nodiscard]] bool may_guess(const Connection& c) const;
  /// A trusted proxy's connection whose PROXY header was missed has no client to charge.
  void never_guess(Connection& c) { records_.attach(c).guess = Guess::never; }
  /// `passed` crossed as the start of a head, which it was not.
  void on_wrong_guess(Connection& c, std::string_view passed);

  /// How many of the bytes may cross unjudged. It stops before a request line if it can.
  size_t let_pass(Connection& c, std::string_view bytes);
  /// Starts the wait for the server, unless it is plain that the client is not uploading.
  bool wait_for_server(Connection& c, const Packet& packet, bool for_guess);

  // For a connection that has a record.
  void on_server_data(const Connection& c);
  /// The server has bytes that went another way, so the next could be anything.
  void on_bytes_missed(const Connection& c) {
    records_[c].matched = 0;
    if (records_[c].guess != Guess::never) records_[c].guess = Guess::allowed;
  }

  /// A response that no judged request accounts for. False if that is one too many.
  bool allows_unmatched_response(const Connection& c);
  /// True if a wait has just ended in silence, and the client is now presumed to be uploading.
  bool on_wake(const Connection& c);

  void clear(Connection& c) {
    if (c.has(flow::pick_up)) records_.detach(c);
  }
  void save(const Connection& c, SnapshotWriter& out) const { out.put(records_[c]); }
  void load(Connection& c, SnapshotReader& in) {
    (records_.attach(c) = in.take<Record>()).waits_until = base::never;
  }

 private:
  enum class Guess : uint8_t { allowed, mid_message, just_failed, never };
  /// The benefit of the doubt, which a connection gets once.
  enum class Upload : uint8_t { unused, presumed, over };

  struct Record {
    base::Instant waits_until = base::never;
    uint8_t matched = 0;   ///< Of "HTTP/1.", at the end of what has passed.
    uint8_t suspects = 0;  ///< Requests that may have passed unjudged.
    uint8_t unmatched_responses = 0;
    bool answered = false;  ///< The server has sent data since the last suspect.
    Guess guess = Guess::allowed;
    Upload upload = Upload::unused;
  };
  static_assert(sizeof(Record) == 16, "part of the snapshot");

  static size_t search(Record& record, std::string_view bytes, unsigned most_suspects);

  Environment& env_;
  Endpoints& endpoints_;
  flow::Attached<Record, flow::pick_up> records_;
};

}  // namespace headgate::engine
