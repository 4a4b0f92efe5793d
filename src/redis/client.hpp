#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "command.hpp"
#include "connection.hpp"
#include "headgate/config/config.hpp"

namespace headgate::redis {

/// Takes commands to the server that should run them: the only one, the primary that Sentinel
/// names, or the owner of their cluster slot. Follows MOVED and ASK and mends NOSCRIPT, after which
/// a command is known not to have run. Repeats nothing else and leaves back-off to its user.
/// An only server that answers MOVED is taken for a cluster's node. For one thread.
class Client {
 public:
  explicit Client(config::Redis settings);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// The handler runs inside a later wait().
  void send(Command command, OnReply on_reply);

  /// Writes what is queued, sleeps until a socket or `wake_fd` is readable or `until` comes, and
  /// runs the handlers that are due.
  void wait(base::Instant until, int wake_fd = -1);

  /// Sends and waits.
  ServerReply call(Command command, base::Instant deadline);

  /// Empty while it is not known.
  [[nodiscard]] const std::string& server_of(uint16_t slot) const;
  /// Changes whenever server_of() may have.
  [[nodiscard]] uint64_t routes_version() const { return routes_version_; }
  [[nodiscard]] uint64_t commands_sent() const { return commands_sent_; }
  /// Changes whenever a connection for commands is made or lost, and with it any WATCH.
  [[nodiscard]] uint64_t connection_changes() const;
  /// The keys of one command must share a slot: it is a cluster, or has turned out to be one.
  [[nodiscard]] bool needs_one_slot() const { return needs_one_slot_; }

 private:
  struct Request {
    Command command;
    OnReply on_reply;
    unsigned resends = 0;
    bool asking = false;
  };
  using RequestPtr = std::shared_ptr<Request>;
  /// A cluster node that is reached by another name than MOVED and ASK give it.
  struct Alias {
    config::Endpoint in_redirections;
    config::Endpoint reached_as;
  };

  [[nodiscard]] ServerConnection* owner_of(uint16_t slot) const;
  ServerConnection& server_at(const config::Endpoint& endpoint);
  ServerConnection& listener_at(const config::Endpoint& endpoint);
  void dispatch(ServerConnection& server, const RequestPtr& request);
  void on_answer(ServerConnection& server, const RequestPtr& request, ServerReply reply);
  bool redirect(const ServerConnection& server, const RequestPtr& request,
                const ServerReply& reply);
  void follow(const RequestPtr& request, const config::Endpoint& target);
  [[nodiscard]] config::Endpoint name_for(const config::Endpoint& node) const;
  void become_cluster();
  void run_handlers();

  // Finding the servers: discovery.cpp.
  void discover();
  void ask_guide(size_t tries_left);
  /// The reason if the reply is of no use.
  std::optional<std::string> take_primary(const ServerReply& reply);
  std::optional<std::string> take_slots(const ServerConnection& guide, const ServerReply& reply);
  void set_owners(std::vector<ServerConnection*> owners);
  void finish_discovery(const std::string& failure);
  void forget_unused_servers();

  config::Redis settings_;
  ConnectionGroup group_;
  std::list<ServerConnection> servers_;
  std::list<ServerConnection> sentinels_;
  std::list<ServerConnection> listeners_;  // For commands that block.
  std::vector<ServerConnection*> owners_;  // One for each slot of a cluster, or one for everything.
  uint64_t routes_version_ = 0;
  uint64_t commands_sent_ = 0;
  uint64_t changes_of_forgotten_ = 0;
  bool needs_one_slot_;

  std::vector<ServerConnection*> guides_;  // Who can say where the servers are.
  std::vector<Alias> aliases_;
  size_t next_guide_ = 0;
  bool discovering_ = false;
  base::Instant discover_at_ = base::never;
  base::Instant discovered_at_;
  // These wait for the discovery to end.
  std::vector<RequestPtr> unrouted_;
  std::vector<std::pair<RequestPtr, config::Endpoint>> redirected_;

  std::vector<pollfd> polled_;
};

}  // namespace headgate::redis
