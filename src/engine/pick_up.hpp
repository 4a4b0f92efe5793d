#pragma once

#include <string_view>

#include "environment.hpp"
#include "headgate/http/pipeline_watch.hpp"

namespace headgate::engine {

/// Bounds the requests that pass uncounted on a connection that was not read from its start.
///
/// No framing can be trusted there, so all its bytes go through an http::PipelineWatch. A request
/// that could directly follow another is judged, or else does not pass.
class PickUp {
 public:
  explicit PickUp(Environment& env) : env_(env), records_(env.table) {}

  /// Whether the client's bytes must come in order, and go through one of the let_pass() calls.
  [[nodiscard]] bool screens(const Connection& c) const {
    return c.place() != StreamPlace::known && c.protocol() == ClientProtocol::http &&
           c.server_seen() && !env_.watching;
  }

  /// Whether bytes that look like a request may be taken for one, where the place is lost.
  [[nodiscard]] bool may_guess(const Connection& c) const;
  /// A trusted proxy's connection whose PROXY header was missed has no client to charge.
  void never_guess(Connection& c) { records_.attach(c).guess = Guess::never; }
  /// `passed` crossed as the start of a head, which it was not.
  void on_wrong_guess(Connection& c, std::string_view passed);

  /// How many of the bytes may cross unjudged. At zero the connection must be reset.
  size_t let_pass(Connection& c, std::string_view bytes);
  /// False if the server could read another request in the head than the one that was judged.
  bool let_pass_judged(Connection& c, std::string_view head) {
    return records_.attach(c).watch.read_judged(head);
  }

  /// Whether the last `size` unjudged bytes may have finished a request.
  [[nodiscard]] bool may_have_hidden_request(const Connection& c, size_t size) const {
    return records_[c].watch.at_boundary() &&
           (c.place() == StreamPlace::lost ||
            (c.place() == StreamPlace::guessed && size < c.request_body.data_left()));
  }
  /// Whether bytes have passed unread since the server last sent any.
  [[nodiscard]] bool is_unanswered(const Connection& c) const {
    return c.has(flow::pick_up) && records_[c].guess == Guess::at_boundary;
  }

  /// For a refusal that waits for earlier responses. Requests that passed unjudged, or text that
  /// was taken for one, can make it await what will never come. True once the server has long been
  /// silent.
  bool awaits_in_vain(Connection& c);

  // For a connection that has a record.
  void on_server_data(const Connection& c);
  /// The server has bytes that went another way, so the next could be anything.
  void on_bytes_missed(const Connection& c);

  void clear(Connection& c) {
    if (c.has(flow::pick_up)) records_.detach(c);
  }
  void save(const Connection& c, SnapshotWriter& out) const { out.put(records_[c]); }
  void load(Connection& c, SnapshotReader& in, uint32_t version);

 private:
  /// Where text that looks like a request is taken for one.
  enum class Guess : uint8_t { at_segment = 0, at_boundary = 1, never = 3 };

  struct Record {
    http::PipelineWatch watch;
    base::Instant waits_until = base::never;
    Guess guess = Guess::at_segment;
    uint8_t is_stopped = false;  ///< An unjudged request has all but passed.
  };
  static_assert(sizeof(Record) == 168, "part of the snapshot");

  Environment& env_;
  flow::Attached<Record, flow::pick_up> records_;
};

}  // namespace headgate::engine
