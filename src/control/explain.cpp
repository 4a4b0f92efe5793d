#include "explain.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "json_values.hpp"
#include "key_commands.hpp"

namespace headgate::control {
namespace {

constexpr const char* default_client = "198.51.100.1";  // For documentation (RFC 5737).

struct Url {
  bool tls = false;
  std::string authority = "localhost";
  std::string target;
  uint16_t port = 80;
};

/// The scheme may be left out, and so may the host with it.
Url split_url(std::string_view text) {
  const auto bad = [](const char* cause) {
    return base::BadInput(fmt::format("URL: {}; write http://HOST[:PORT]/PATH", cause));
  };
  Url url;
  text = text.substr(0, text.find('#'));
  if (const size_t end = text.find("://"); end < text.find_first_of("/?")) {
    const std::string scheme = base::to_lower(text.substr(0, end));
    if (scheme != "http" && scheme != "https") throw bad("not http or https");
    url.tls = scheme == "https";
    url.port = url.tls ? 443 : 80;
    text.remove_prefix(end + 3);
  }
  if (text.empty()) throw bad("no host");
  std::string_view authority = text.substr(0, text.find_first_of("/?"));
  text.remove_prefix(authority.size());
  url.target = fmt::format("{}{}", text.starts_with('/') ? "" : "/", text);
  authority.remove_prefix(authority.rfind('@') + 1);
  if (!authority.empty()) url.authority = authority;

  const size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !authority.ends_with(']')) {
    const auto [end, error] = std::from_chars(&authority[colon] + 1, authority.end(), url.port);
    if (error != std::errc() || end != authority.end() || url.port == 0) {
      throw bad("the port is not a number from 1 to 65535");
    }
  }
  return url;
}

std::string write_head(const Url& url, const Fields& fields) {
  std::vector<std::string> lines = fields.texts("headers");
  const auto names_host = [](const std::string& line) {
    return base::equal_ignoring_case(line.substr(0, 5), "host:");
  };
  if (std::ranges::none_of(lines, names_host)) lines.push_back("Host: " + url.authority);
  if (!std::ranges::all_of(lines, [](const auto& line) { return line.find(':') < line.size(); })) {
    throw base::BadInput("-H: not a header; write 'Name: value'");
  }
  lines.insert(
      lines.begin(),
      fmt::format("{} {} HTTP/1.1", fields.optional_text("method").value_or("GET"), url.target));
  std::string head;
  for (const std::string& line : lines) {
    if (line.find_first_of("\r\n") != std::string::npos) {
      throw base::BadInput("a line break in the URL, method or a header; give each on one line");
    }
    head += line + "\r\n";
  }
  return head + "\r\n";
}

tls::ClientHello hello_for(std::string_view host) {
  tls::ClientHello hello;
  hello.name_size = base::to_lower(host).copy(hello.name_text.data(), hello.name_text.size());
  hello.ja4_text.fill('?');  // Only a real client has a fingerprint.
  return hello;
}

base::Address read_client(const Fields& fields) {
  const std::string text = fields.optional_text("client").value_or(default_client);
  if (const auto address = base::parse_address(text)) return *address;
  throw base::BadInput(fmt::format("--client: \"{}\": not an address; write one such as 192.0.2.7",
                                   base::printable(text)));
}

bool is_inspected(const config::Inspect& inspect, const Url& url) {
  return std::ranges::count(url.tls ? inspect.tls : inspect.http, url.port) > 0;
}

/// A terminator asks about requests on any port, also those inside TLS.
bool comes_by_terminator(const config::Config& config, const Url& url) {
  return config.decide && (!config.ports || url.tls || !is_inspected(config.inspect, url));
}

std::vector<policy::Request::Kind> kinds_met(const config::Config& config, const Url& url,
                                             Json& notes) {
  using Kind = policy::Request::Kind;
  if (config.decide && !config.ports) return {Kind::http};
  std::vector kinds{Kind::packet, Kind::connection};
  if (is_inspected(config.inspect, url)) kinds.push_back(url.tls ? Kind::handshake : Kind::http);
  if (comes_by_terminator(config, url)) {
    kinds.push_back(Kind::http);
    notes.push_back("Its requests are counted only if a terminator asks about them.");
    return kinds;
  }
  if (!is_inspected(config.inspect, url)) {
    notes.push_back(fmt::format("Port {} is not in inspect.{}, so no rule counts its {}.", url.port,
                                url.tls ? "tls" : "http", url.tls ? "handshakes" : "requests"));
  }
  if (url.tls) {
    notes.push_back(
        "Requests inside TLS are not read. Behind a TLS terminator, explain the http:// URL.");
  }
  return kinds;
}

void add_explanation(const policy::Explanation& explanation, Json& result) {
  // The innermost layer comes last, and knows most about the client.
  result["client"] = base::to_string(explanation.client);
  result["path"] = text_or_null(explanation.path);
  result["exempt"] = explanation.exempt;
  if (explanation.block != policy::Block::none) result["blocked"] = block_json(explanation.block);
  if (explanation.verdict == policy::Verdict::refuse) result["verdict"] = "refuse";
  for (const policy::Explanation::Rule& rule : explanation.rules) {
    Json entry = key_state_json(rule.state);
    entry["outcome"] = policy::name(rule.outcome);
    entry["cost"] = rule.cost;
    entry["dry_run"] = rule.dry_run;
    entry["by_address"] = rule.by_address;
    result["rules"].push_back(std::move(entry));
  }
}

}  // namespace

Json run_explain(const policy::Policy& policy, redis::Sync& sync, const Fields& fields) {
  const Url url = split_url(fields.text("url"));
  const std::string bytes = write_head(url, fields);
  http::RequestHead head;
  if (http::scan_request(bytes, head) != http::Scan::complete) {
    throw base::BadInput("this request would get 400; check the URL, method and headers");
  }
  const tls::ClientHello hello = hello_for(head.host);

  Json result{{"verdict", "allow"}, {"client", nullptr},  {"method", head.method},
              {"host", head.host},  {"port", url.port},   {"path", nullptr},
              {"exempt", false},    {"blocked", nullptr}, {"rules", Json::array()}};
  Json notes = Json::array();
  const policy::PlanSource plans = plans_from(sync, notes);
  const policy::CountSource counts = counts_from(sync, notes);
  const auto config = policy.config();
  for (const policy::Request::Kind kind : kinds_met(*config, url, notes)) {
    const policy::Request request{
        .peer = read_client(fields),
        .head = kind == policy::Request::Kind::http ? &head : nullptr,
        .hello = kind == policy::Request::Kind::handshake ? &hello : nullptr,
        .bytes = head.size,
        .port = url.port,
        .kind = kind,
        .from_terminator =
            kind == policy::Request::Kind::http && comes_by_terminator(*config, url)};
    add_explanation(policy.explain(request, base::read_clocks(), plans, counts), result);
  }
  result["notes"] = notes;
  return result;
}

}  // namespace headgate::control
