#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/config/config.hpp"
#include "headgate/http/fields.hpp"
#include "headgate/policy/policy.hpp"
#include "id_table.hpp"
#include "quota_headers.hpp"

namespace headgate::policy {

/// The text of replies and quota headers.
class Replies {
 public:
  /// Throws base::BadInput if a reply might not fit.
  explicit Replies(const config::Config& config);

  /// The value for Reply::quota. It depends on the quota alone, so it outlives the process.
  uint32_t add(const QuotaText& quota);
  /// After the last add(). Keeps what the rules before a reload said, for the responses that are
  /// still on their way.
  void finish(const Replies* earlier);

  [[nodiscard]] bool has_cors() const { return !settings_.cors.empty(); }
  /// The value for Reply::origin.
  [[nodiscard]] uint8_t origin_of(const http::RequestHead& head) const;

  size_t render(const Reply& reply, std::span<char> out) const;
  size_t render_quota(const Reply& reply, std::string_view response_head,
                      std::span<char, max_reply_bytes> out) const;

 private:
  class Writer;

  struct Entry {
    QuotaText quota;
    QuotaHeaders headers;
    bool inherited = false;
  };

  void write_cors(Writer& out, const Reply& reply) const;
  void write_limited_body(Writer& out, uint32_t retry_after) const;

  config::Response settings_;
  std::string status_line_;
  std::string exposed_;                  // The names of the quota headers.
  std::vector<std::string> body_parts_;  // Retry-After goes between them.
  std::map<uint32_t, Entry> quotas_;
  IdTable<uint32_t, const Entry*> by_id_;
  http::FieldName origin_name_{"origin"};
};

}  // namespace headgate::policy
