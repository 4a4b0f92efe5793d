#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "headgate/http/request_builder.hpp"
#include "headgate/replay/replay.hpp"
#include "log_block.hpp"

namespace headgate::replay {

/// The exchange behind a line. Its views last until the next is built.
struct LoggedRequest {
  const http::RequestHead* head = nullptr;  ///< Null where the server logged no HTTP request.
  uint16_t port = 0;
  uint16_t status = 0;  ///< Zero if there was no response.
  std::string_view response_head;
  base::Duration duration{};
};

/// Rebuilds requests from lines, and keeps track of what the lines held.
class LoggedRequests {
 public:
  /// Throws base::BadInput for a bad `options.host`.
  LoggedRequests(const config::Config& config, const Options& options,
                 std::span<const NamedPart> parts);

  LoggedRequest build(const LogLine& line);

  /// Why the result may not be what the user expects.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  /// The lines with some doubt about their client, and the peer of the first.
  struct Doubts {
    uint64_t lines = 0;
    base::Address first_peer;
    void add(base::Address peer) {
      if (lines++ == 0) first_peer = peer;
    }
  };

  [[nodiscard]] std::string_view value(LogField role) const {
    return values_[LogFields::index(role)];
  }
  void start_request();
  std::string_view forwarded_list(base::Address peer, bool is_trusted);
  void add_named(size_t part, std::string_view text);
  void add_credentials();
  void add_forwarded(base::Address peer);

  const config::Config& config_;
  std::span<const NamedPart> parts_;
  base::PrefixSet trusted_;
  std::string default_host_;
  uint16_t default_port_;
  size_t authorization_;  // Places in `parts_`, or its size.
  size_t basic_user_;
  size_t client_header_;

  // Of the line that is being built.
  std::array<std::string_view, LogFields::index(LogField::named)> values_;
  http::RequestBuilder builder_;
  std::string target_;
  std::string cookies_;
  std::string response_head_;
  bool has_authorization_ = false;
  bool has_client_header_ = false;

  std::vector<bool> parts_seen_;
  LogContents contents_;
  uint16_t last_port_ = 0;
  Doubts untrusted_forwarders_;
  Doubts silent_proxies_;
  Doubts upstream_lookalikes_;
};

}  // namespace headgate::replay
