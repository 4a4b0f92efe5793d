// The sections that describe this host: its cores, tables and sockets.
#include <fmt/core.h>
#include <sched.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "headgate/config/bounds.hpp"
#include "headgate/config/units.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

/// "3", or "2-5" as taskset has it.
std::pair<uint64_t, uint64_t> parse_cpu_range(std::string_view text) {
  const size_t dash = text.find('-');
  const uint64_t first = parse_number(text.substr(0, dash));
  const uint64_t last = dash == text.npos ? first : parse_number(text.substr(dash + 1));
  if (first > last || last >= CPU_SETSIZE) {
    throw base::BadInput(
        fmt::format("expected a CPU id below {}, or a range such as 2-5", CPU_SETSIZE));
  }
  return {first, last};
}

bool lists(const std::vector<uint16_t>& sorted_ports, uint16_t port) {
  return std::ranges::binary_search(sorted_ports, port);
}

}  // namespace

Endpoint parse_endpoint(std::string_view text, std::optional<uint16_t> default_port) {
  const bool bracketed = text.starts_with('[') && text.find(']') != text.npos;
  const std::string_view host =
      bracketed ? text.substr(1, text.find(']') - 1) : text.substr(0, text.find(':'));
  const std::string_view rest = text.substr(host.size() + (bracketed ? 2 : 0));
  uint16_t port = rest.empty() ? default_port.value_or(0) : 0;
  if (rest.starts_with(':')) {
    const char* end = rest.data() + rest.size();
    if (std::from_chars(rest.data() + 1, end, port).ptr != end) port = 0;
  }
  if (port == 0 || !(bracketed ? base::parse_address(host).has_value() : is_token(host))) {
    throw base::BadInput("expected HOST:PORT, with an IPv6 address in brackets");
  }
  return {std::string(host), port};
}

std::string parse_socket_path(std::string_view path) {
  constexpr size_t longest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.size() > longest) {
    throw base::BadInput(fmt::format("a socket's path has at most {} bytes", longest));
  }
  return std::string(path);
}

std::vector<unsigned> read_workers(const Value& value) {
  std::vector<unsigned> cpus;
  for (const Value& item : value.items()) {
    const auto [first, last] = item.parsed(parse_cpu_range);
    for (uint64_t cpu = first; cpu <= last; ++cpu) {
      if (std::ranges::find(cpus, cpu) != cpus.end()) {
        item.fail(fmt::format("CPU {} is listed twice; each worker needs its own", cpu));
      }
      if (cpus.size() == max_workers)
        item.fail(fmt::format("more than the limit of {} workers", max_workers));
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

Endpoint read_metrics(const Value& value) {
  return value.parsed([](const std::string& text) {
    // A port alone stays private. ":9464" is every address, as Prometheus's exporters have it.
    if (std::ranges::all_of(text, base::is_digit)) return parse_endpoint("127.0.0.1:" + text, {});
    return parse_endpoint(text.starts_with(':') ? "0.0.0.0" + text : text, {});
  });
}

Tables read_tables(const Value& value) {
  constexpr uint64_t max_entries = 1'000'000'000;
  constexpr std::chrono::days max_idle{20};  // A connection's age is 32 bits of milliseconds.
  const Fields fields(value, {"connections", "keys", "idle", "on_full"});
  Tables tables;
  if (const auto v = fields.find("connections")) tables.connections = v->number(1, max_entries);
  if (const auto v = fields.find("keys")) tables.keys = v->number(1, max_entries);
  if (const auto v = fields.find("idle"))
    tables.idle = v->duration(std::chrono::seconds(1), max_idle);
  if (const auto v = fields.find("on_full")) tables.on_full = v->word<Tables::OnFull>();
  return tables;
}

Inspect read_inspect(const Value& value) {
  const Fields fields(value, {"http", "tls", "proxy_protocol", "balancers", "max_head", "opaque"});
  Inspect inspect;
  const auto http = fields.find("http");
  const auto tls = fields.find("tls");
  if (http) inspect.http = read_port_list(*http);
  if (tls) inspect.tls = read_port_list(*tls);
  // A default gives way to a port that the file puts in the other list.
  if (!tls) std::erase_if(inspect.tls, [&](uint16_t port) { return lists(inspect.http, port); });
  if (!http) std::erase_if(inspect.http, [&](uint16_t port) { return lists(inspect.tls, port); });
  for (const uint16_t port : inspect.tls) {
    if (lists(inspect.http, port))
      tls->fail(fmt::format("port {} is also in inspect.http; keep it in one", port));
  }
  if (const auto v = fields.find("proxy_protocol")) {
    inspect.proxy_protocol = read_port_list(*v);
    for (const uint16_t port : inspect.proxy_protocol) {
      if (!lists(inspect.http, port) && !lists(inspect.tls, port)) {
        v->fail(
            fmt::format("port {} is not inspected; add it to inspect.http or inspect.tls", port));
      }
    }
  }
  if (const auto v = fields.find("balancers")) inspect.balancers = read_prefix_list(*v);
  if (const auto v = fields.find("max_head"))
    inspect.max_head = v->size(256, Inspect::max_head_limit);
  if (const auto v = fields.find("opaque")) inspect.opaque = v->word<Inspect::Opaque>();
  return inspect;
}

}  // namespace headgate::config
