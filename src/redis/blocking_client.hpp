#pragma once

#include "client.hpp"
#include "layout.hpp"

namespace headgate::redis {

/// Runs a few commands for an operator, on connections of their own, within one deadline.
class BlockingClient {
 public:
  explicit BlockingClient(const config::Redis& settings);

  /// Throws base::Failure, which names the server, the cause and the way out.
  ServerReply run(Command command);
  [[nodiscard]] const Layout& layout() const { return layout_; }

 private:
  Client client_;
  Layout layout_;
  base::Instant deadline_;
};

/// "SERVER: CAUSE" for a command that failed.
std::string describe_failure(const Client& client, uint16_t slot, const ServerReply& reply);
bool is_refused_by_acl(const ServerReply& reply);
/// What an operator can do about it.
std::string remedy_for(const ServerReply& reply);

}  // namespace headgate::redis
