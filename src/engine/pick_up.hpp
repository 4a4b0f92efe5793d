#pragma once

#include <string_view>

#include "endpoints.hpp"

namespace headgate::engine {

/// Bounds the requests that pass uncounted on a connection that was not read from its start.
///
/// There no framing can be trusted, but every request has "HTTP/1.x" at the end of a line. So
/// whatever passes without being judged is searched for that, and only two may pass. A third could
/// be text in an upload, so it waits: a server that stays silent is taken to be receiving one.
/// Requests could hide behind that upload, so from then on the status lines in the server's bytes
/// are counted, and the client gets only as many as it has paid for.
class PickUp {
 public:
  PickUp(Environment& env, Endpoints& endpoints)
      : env_(env), endpoints_(endpoints), records_(env.table) {}

  /// Whether unjudged bytes must come in order and go through let_pass().
  [[nodiscard]] bool screens(const Connection& c) const {
    return c.place() != StreamPlace::known && c.protocol() == ClientProtocol::http &&
           c.server_seen() && !env_.watching &&
           !(c.has(flow::pick_up) && records_[c].upload == Upload::presumed);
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

  /// For a refusal that waits for earlier responses. Requests that passed unjudged, or text that
  /// was taken for one, can make it await what will never come. True once the server has long been
  /// silent.
  bool awaits_in_vain(Connection& c);

  // For a connection that has a record.
  void on_server_data(const Connection& c);
  /// The server has bytes that went another way, so the next could be anything.
  void on_bytes_missed(const Connection& c) {
    records_[c].matched = 0;
    if (records_[c].guess != Guess::never) records_[c].guess = Guess::allowed;
  }

  void on_judged_request(const Connection& c) {
    if (uint8_t& owed = records_[c].responses_owed; owed < UINT8_MAX) ++owed;
  }
  /// For the server's new bytes. False if they hold one response too many.
  bool allows_responses(const Connection& c, std::string_view bytes);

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
    uint8_t matched = 0;    ///< Of "HTTP/1.", at the end of what has passed.
    uint8_t suspects = 0;   ///< Requests that may have passed unjudged.
    bool answered = false;  ///< The server has sent data since the last suspect.
    Guess guess = Guess::allowed;
    Upload upload = Upload::unused;
    // Since an upload was presumed:
    uint8_t status_matched = 0;  ///< Of "HTTP/1.x ", at the end of the server's bytes.
    uint8_t responses_owed = 0;
  };
  static_assert(sizeof(Record) == 16, "part of the snapshot");

  static size_t search(Record& record, std::string_view bytes, unsigned most_suspects);

  Environment& env_;
  Endpoints& endpoints_;
  flow::Attached<Record, flow::pick_up> records_;
};

}  // namespace headgate::engine
