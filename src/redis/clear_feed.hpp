#pragma once

#include <optional>
#include <string>

#include "session_context.hpp"
#include "shards.hpp"

namespace headgate::redis {

/// Follows the stream of counters that other hosts have cleared. A host that is refusing a key does
/// not ask Redis about it, and would not learn of a clear in any other way.
class ClearFeed {
 public:
  /// Entries made by `process_id` are skipped.
  ClearFeed(SessionContext& context, const Shards& shards, std::string process_id)
      : context_(context), shards_(shards), process_id_(std::move(process_id)) {}

  /// Returns when to call it again.
  base::Instant step(base::Instant now);

 private:
  void on_reply(Shard& shard, const ServerReply& reply);

  SessionContext& context_;
  const Shards& shards_;
  std::string process_id_;
  std::optional<std::string> last_id_;  // None until the end of the stream is known.
  bool reading_ = false;
  base::Instant read_at_;
};

}  // namespace headgate::redis
