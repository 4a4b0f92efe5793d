#pragma once

#include <poll.h>

#include <deque>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "command.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/base/time.hpp"
#include "resolver.hpp"
#include "tls.hpp"

struct redisReader;

namespace headgate::redis {

/// Replies whose handlers are yet to run. They run outside the connection, so they may use it.
using Completions = std::deque<std::pair<OnReply, ServerReply>>;

/// What the connections of one client share.
struct ConnectionGroup {
  Completions completions;
  std::optional<TlsContext> tls;
};

/// A pipelined connection to one server that never blocks. It opens when there is something to
/// send, resolving its name afresh, and any failure closes it and loses all that was pending.
///
/// hiredis encodes and parses. The socket and TLS are ours, because hiredis resolves names in the
/// calling thread and raises SIGPIPE.
class ServerConnection {
 public:
  /// `greeting` (AUTH, SELECT) must succeed before anything else is sent. `timeout` bounds each
  /// step of opening, and then each command.
  ServerConnection(config::Endpoint endpoint, std::vector<Words> greeting, base::Duration timeout,
                   ConnectionGroup& group);

  [[nodiscard]] const config::Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool idle() const { return pending_.empty(); }

  /// How often it has been opened or closed.
  [[nodiscard]] uint64_t changes() const { return changes_; }

  /// Only queues; flush() writes.
  void send(const Words& words, OnReply on_reply);
  void close(const std::string& reason);

  void flush();
  [[nodiscard]] pollfd interest() const;
  [[nodiscard]] base::Instant next_deadline(base::Instant now) const;
  /// `events` is what poll() reported, no earlier than `now`.
  void advance(short events, base::Instant now);

 private:
  enum class State : uint8_t { closed, resolving, connecting, handshake, greeting, open };

  struct Pending {
    OnReply on_reply;
    base::Instant queued_at;
  };
  struct FreeReader {
    void operator()(redisReader* reader) const;
  };

  void enter(State state);
  [[nodiscard]] base::Instant expiry() const;
  void take_addresses();
  void connect_next(std::string last_error);
  void finish_connecting();
  void greet();
  void queue_output(std::string& plain);
  void write_some();
  void read_some();
  void parse(std::string_view bytes);
  void deliver(ServerReply reply);

  config::Endpoint endpoint_;
  std::string name_;
  std::vector<Words> greeting_;
  base::Duration timeout_;
  ConnectionGroup& group_;

  State state_ = State::closed;
  base::Instant entered_at_;
  uint64_t changes_ = 0;
  std::future<Resolved> lookup_;  // Outlives a time-out, so that a slow resolver still gets there.
  std::vector<SocketAddress> untried_;
  base::Descriptor socket_;
  std::unique_ptr<redisReader, FreeReader> reader_;
  std::optional<TlsSession> tls_;
  std::string output_;  // For the socket.
  size_t greetings_unanswered_ = 0;
  std::string unsent_;  // Commands that wait for the connection to open, or for flush().
  std::deque<Pending> pending_;
};

}  // namespace headgate::redis
