#include "metrics.hpp"

#include <fmt/format.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "headgate/http/request.hpp"

namespace headgate::control {
namespace {

constexpr size_t max_scrape_bytes = 16 << 10;

/// A name that ends in _total is a counter, and any other a gauge.
struct Metric {
  std::string_view name;
  /// Into the stats. A step "{label}" takes every member; "{label=a|b}" takes those listed.
  std::string_view path;
  std::string_view help;
};

constexpr Metric exported[] = {
    {"uptime_seconds", "uptime_seconds", "Time since the start."},
    {"requests_total", "requests/{verdict=allowed|delayed|refused}", "HTTP requests, by verdict."},
    {"requests_by_way_total", "requests_by_way/{way}/{verdict=allowed|delayed|refused}",
     "HTTP requests, by the way that they came and by verdict."},
    {"decide_connections", "decide/connections", "Open connections from terminators."},
    {"decide_waiting_calls", "decide/waiting", "Terminators' calls held for a delay or for Redis."},
    {"decide_open_requests", "decide/open", "Requests whose end a terminator has yet to report."},
    {"decide_events_total", "decide/events/{event}", "Terminators' calls that went wrong."},
    {"rule_matched_total", "rules/{rule}/matched", "What a rule applied to."},
    {"rule_refused_total", "rules/{rule}/refused", "What a rule refused, or would in a dry run."},
    {"rule_delayed_total", "rules/{rule}/delayed", "What a rule delayed, or would in a dry run."},
    {"rule_dry_run", "rules/{rule}/dry_run", "Whether a rule only reports."},
    {"rule_dry_run_refused_total", "rules/{rule}/dry_run_refused",
     "Those of a rule's refusals that were only a dry run."},
    {"plan_matched_total", "rules/{rule}/plans/{plan}/matched", "What a rule applied to, by plan."},
    {"plan_refused_total", "rules/{rule}/plans/{plan}/refused", "What a rule refused, by plan."},
    {"plan_delayed_total", "rules/{rule}/plans/{plan}/delayed", "What a rule delayed, by plan."},
    {"uninspected_total", "uninspected/{reason}", "Connections on inspected ports left unread."},
    {"drops_total", "drops/{reason}", "Frames that did not cross."},
    {"xdp_drops_total", "xdp_drops/{reason}", "Those of the drops that XDP made."},
    {"closed_despite_keep_alive_total", "closed_despite_keep_alive/{reason}",
     "Refusals that had to close their connection."},
    {"events_total", "events/{event}", "Evictions, overflows, time-outs and forged replies."},
    {"port_link_up", "ports/{port}/link_up", "Whether a port has a link."},
    {"port_promiscuous", "ports/{port}/promiscuous",
     "Whether a port takes the frames that are addressed to others."},
    {"port_receive_packets_total", "ports/{port}/rx_packets", "Frames received."},
    {"port_receive_bytes_total", "ports/{port}/rx_bytes", "Bytes received."},
    {"port_receive_missed_total", "ports/{port}/rx_missed", "Frames lost before any worker."},
    {"port_transmit_packets_total", "ports/{port}/tx_packets", "Frames sent."},
    {"port_transmit_bytes_total", "ports/{port}/tx_bytes", "Bytes sent."},
    {"port_transmit_dropped_total", "ports/{port}/tx_dropped",
     "Frames that a port would not take."},
    {"worker_load_ratio", "workers/{worker}/load", "The share of the last second spent on frames."},
    {"worker_busy_seconds_total", "workers/{worker}/busy_seconds", "Time spent on frames."},
    {"worker_handed_off_total", "workers/{worker}/handed_off", "Frames passed to another worker."},
    {"table_entries", "tables/{table}/used", "Entries in use."},
    {"table_capacity_entries", "tables/{table}/capacity", "Entries that a table can hold."},
    {"half_open_connections", "half_open_connections", "Connections not yet established."},
    {"held_frames", "held_frames", "Frames that wait for their turn or for Redis."},
    {"redis_configured", "redis/configured", "Whether the configuration names a Redis."},
    {"redis_connected", "redis/connected", "Whether every shard answers and takes writes."},
    {"redis_last_sync_age_seconds", "redis/last_sync_age_seconds", "Time since a good reply."},
    {"redis_hosts", "redis/hosts", "Hosts with a live heartbeat, as last known."},
    {"redis_shards", "redis/shards", "Redis shards."},
    {"redis_shards_down", "redis/shards_down", "Shards whose keys follow on_failure."},
    {"redis_calls_total", "redis/calls", "Commands sent."},
    {"redis_keys_synced_total", "redis/keys_synced", "Keys reconciled for global rules."},
    {"redis_exact_calls_total", "redis/exact_calls", "Requests decided for exact rules."},
    {"redis_plan_lookups_total", "redis/plan_lookups", "Plans looked up."},
    {"redis_notices_total", "redis/notices/{event=sent|dropped|heard}", "Notices of spent keys."},
    {"redis_errors_total", "redis/errors", "Failed connections, time-outs and error replies."},
    {"redis_outages_total", "redis/outages", "Times that Redis was lost."},
    {"exemptions", "access/exemptions", "Timed exemptions in force."},
    {"denied_prefixes", "access/denied_prefixes", "Prefixes in force from deny and deny_files."},
    {"failing_deny_files", "access/failing_deny_files", "Files of deny_files that are of no use."},
    {"reloads_total", "reloads/{result=succeeded|failed}", "Reloads, by result."},
    {"last_reload_ok", "reloads/last_ok", "Whether the last reload took effect."},
    {"decision_log_records_total", "decision_log/{result}", "Sampled refusals, written or lost."},
};

void collect(const Json& node, std::string_view path, prometheus::ClientMetric sample,
             std::vector<prometheus::ClientMetric>& samples) {
  if (path.empty()) {
    if (node.is_null()) return;
    const double value = node.is_boolean() ? node.get<bool>() : node.get<double>();
    sample.counter.value = sample.gauge.value = value;
    samples.push_back(std::move(sample));
    return;
  }
  const std::string_view step = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(path.size(), step.size() + 1));
  if (step.front() != '{') {
    collect(node.at(std::string(step)), path, std::move(sample), samples);
    return;
  }
  const std::string_view label = step.substr(1, step.find_first_of("=}") - 1);
  const std::string_view listed = step.substr(1 + label.size());
  sample.label.push_back({std::string(label), ""});
  for (const auto& [key, member] : node.items()) {
    if (listed != "}" && listed.find(key) == std::string_view::npos) continue;
    sample.label.back().value = key;
    collect(member, path, sample, samples);
  }
}

prometheus::MetricFamily held_histogram(const Json& held) {
  prometheus::ClientMetric sample;
  sample.histogram.sample_count = held.at("count");
  sample.histogram.sample_sum = held.at("sum");
  for (const auto& [bound, count] : held.at("buckets").items()) {
    sample.histogram.bucket.push_back({count.get<uint64_t>(), std::stod(bound)});
  }
  return {"headgate_request_held_seconds",
          "How long requests were held for Redis, a token's check or a rule's delay.",
          prometheus::MetricType::Histogram,
          {sample}};
}

std::string http_response(std::string_view status, const std::string& body, bool is_head = false) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
      "Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n{}",
      status, body.size(), is_head ? std::string_view() : body);
}

}  // namespace

std::string metrics_text(const Json& stats) {
  using prometheus::MetricType;
  std::vector<prometheus::MetricFamily> families{
      {"headgate_build_info",
       "The release, as a label.",
       MetricType::Gauge,
       {{.label = {{"version", HEADGATE_VERSION}}, .gauge = {1}}}}};
  for (const Metric& metric : exported) {
    families.push_back({fmt::format("headgate_{}", metric.name), std::string(metric.help),
                        metric.name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    collect(stats, metric.path, {}, families.back().metric);
  }
  families.push_back(held_histogram(stats.at("request_held_seconds")));
  return prometheus::TextSerializer().Serialize(families);
}

// The library's own HTTP server gives each connection a thread from a fixed pool, so a few stuck
// clients would stop the scrapes.
std::optional<std::string> answer_scrape(std::string_view received,
                                         const std::function<Json()>& stats) {
  http::RequestHead head;
  const http::Scan scan = http::scan_request(received.substr(0, max_scrape_bytes), head);
  if (scan == http::Scan::incomplete) {
    if (received.size() < max_scrape_bytes) return std::nullopt;
    return http_response("431 Request Header Fields Too Large",
                         fmt::format("The head is longer than {} bytes.\n", max_scrape_bytes));
  }
  if (scan != http::Scan::complete) return http_response("400 Bad Request", "Not HTTP/1.x.\n");
  if (head.method != "GET" && !head.is_head) {
    return http_response("405 Method Not Allowed", "Use GET.\n");
  }
  if (head.path != "/metrics")
    return http_response("404 Not Found", "See /metrics.\n", head.is_head);
  try {
    return http_response("200 OK", metrics_text(stats()), head.is_head);
  } catch (const std::exception& error) {
    return http_response("500 Internal Server Error", error.what(), head.is_head);
  }
}

}  // namespace headgate::control
