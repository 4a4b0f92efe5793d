#include <string>

#include "headgate/base/ascii.hpp"
#include "headgate/http/request_builder.hpp"
#include "log_needs.hpp"
#include "ordered_log.hpp"
#include "sources.hpp"
#include "watch.hpp"

namespace headgate::replay {
namespace {

/// Rebuilds the request behind a line, with only the fields that some rule reads.
class LoggedRequests {
 public:
  explicit LoggedRequests(const config::Config& config)
      : with_referer_(rules_read_header(config, "referer")),
        with_user_agent_(rules_read_header(config, "user-agent")),
        with_forwarded_for_(!config.trusted_proxies.empty()) {}

  /// Null where the server logged something else, such as TLS on a cleartext port.
  const http::RequestHead* build(const LogLine& line) {
    const std::string_view request = unescape(line.request, buffer_);
    const size_t method_size = request.find(' ');
    if (method_size == std::string_view::npos) return nullptr;
    std::string_view target = request.substr(method_size);
    target = base::trim(target.substr(0, target.rfind(" HTTP/")));
    builder_.start(request.substr(0, method_size), target);
    add("Host", line.host);
    if (with_referer_ || with_user_agent_ || with_forwarded_for_) {
      const LoggedHeaders headers = headers_of(line);
      if (with_referer_) add("Referer", headers.referer);
      if (with_user_agent_) add("User-Agent", headers.user_agent);
      if (with_forwarded_for_) add("X-Forwarded-For", headers.forwarded_for);
    }
    return builder_.finish();
  }

 private:
  void add(std::string_view name, std::string_view value) {
    if (!value.empty()) builder_.add_field(name, unescape(value, buffer_));
  }

  bool with_referer_;
  bool with_user_agent_;
  bool with_forwarded_for_;
  http::RequestBuilder builder_;
  std::string buffer_;
};

}  // namespace

void replay_log(const config::Config& config, const Options& options, Input& input,
                Report& report) {
  OrderedLog log(input, options, report);
  Watch watch(config, options, report);
  policy::Decider& decider = watch.decider();
  LoggedRequests requests(config);
  policy::Request request{.proven = true};
  request.port = assumed_port(config);
  bool has_hosts = false;

  while (const LogLine* line = log.next()) {
    request.head = requests.build(*line);
    if (request.head == nullptr) {
      report.problems.add(line->number, "it records no valid HTTP request");
      continue;
    }
    request.peer = line->client;
    has_hosts |= !request.head->host.empty();
    const base::Now now = watch.advance_to(line->time);
    const policy::Decision decision = decider.decide(request, now);
    if (decision.has_ticket) {
      decider.on_response(decision.ticket, line->status, {}, now);
      decider.on_end(decision.ticket, now);
    }
  }
  watch.finish();
  report.notes = notes_on_unmet_needs(config, has_hosts);
}

}  // namespace headgate::replay
