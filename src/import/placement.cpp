// Where Headgate must stand for the rules to see the requests that nginx saw.
#include <fmt/core.h>

#include <algorithm>

#include "draft.hpp"
#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_listed_reasons = 3;
constexpr std::string_view usual_group = "www-data";  // Debian's.

bool has_limits(const ServerBlock& server) {
  return !server.is_stream && std::ranges::any_of(server.locations, [](const Location& location) {
    return location.requests.source != nullptr || location.connections.source != nullptr;
  });
}

/// `proxy_pass` with a path puts that in place of the location's.
bool replaces_prefix(const Directive& proxy, const Location& location) {
  std::string_view url = proxy.argument(0);
  url.remove_prefix(std::min(url.size(), url.find("://") + 3));
  const bool is_socket = url.starts_with("unix:");
  const size_t start = is_socket ? url.find(':', 5) : url.find('/');
  return start != url.npos && url.substr(start + (is_socket ? 1 : 0)) != location.text;
}

const Directive* find_path_change(const Directive& block, const Location& location) {
  for (const Directive& directive : block.block) {
    if (directive.name == "proxy_pass" && replaces_prefix(directive, location)) return &directive;
    if (directive.name == "rewrite" && !directive.has_argument("permanent") &&
        !directive.has_argument("redirect") &&
        directive.argument(1).find("://") == std::string::npos) {
      return &directive;
    }
    if (directive.name != "if") continue;
    if (const Directive* inner = find_path_change(directive, location)) return inner;
  }
  return nullptr;
}

bool ends_tls(const ServerBlock& server, const Site& site) {
  return std::ranges::any_of(server.listens,
                             [&](const Listen& l) { return site.tls_ports.contains(l.port); });
}

bool is_on_loopback(const Listen& listen) {
  return listen.address.starts_with("127.") || listen.address == "localhost" ||
         listen.address == "[::1]";
}

std::string reason_to_ask(const ServerBlock& server, const Site& site) {
  const std::string subject = "the server at " + server.directive->place();
  if (ends_tls(server, site)) return subject + " ends TLS";
  if (std::ranges::any_of(server.listens, &Listen::http2)) return subject + " speaks HTTP/2";
  if (std::ranges::any_of(server.listens, is_on_loopback)) return subject + " listens on loopback";
  for (const Location& location : server.locations) {
    if (location.adds_slash) continue;
    if (const Directive* change = find_path_change(*location.directive, location))
      return "the " + change->name + " at " + change->place() + " rewrites paths";
  }
  return {};
}

std::string group_of_workers(const Directive& root) {
  const Directive* user = root.find("user");
  if (user == nullptr || user->arguments.empty()) return std::string(usual_group);
  const std::string& group = user->arguments.back();
  const auto is_plain = [](char c) {
    return base::is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '_';
  };
  return group.size() <= 32 && std::ranges::all_of(group, is_plain) ? group
                                                                    : std::string(usual_group);
}

}  // namespace

void choose_placement(const Directive& root, const Site& site, Draft& draft) {
  bool must_ask = false;
  std::set<uint16_t> limited_ports;
  for (const ServerBlock& server : site.servers) {
    if (server.is_stream) continue;
    for (const Listen& listen : server.listens) {
      (site.tls_ports.contains(listen.port) ? draft.tls_ports : draft.http_ports)
          .insert(listen.port);
      if (listen.proxy_protocol) draft.proxy_protocol_ports.insert(listen.port);
    }
    if (!has_limits(server)) continue;
    draft.limited_servers.push_back(&server);
    for (const Listen& listen : server.listens) limited_ports.insert(listen.port);
    must_ask |= ends_tls(server, site);
    if (std::string reason = reason_to_ask(server, site); !reason.empty())
      draft.reasons_to_ask.push_back(std::move(reason));
  }
  // Only servers with limits ask, so a port that merely redirects to HTTPS need not be told apart.
  draft.seen_ports = must_ask ? limited_ports : draft.http_ports;
  std::erase_if(draft.http_ports, [&](uint16_t port) { return !draft.seen_ports.contains(port); });
  draft.nginx_group = group_of_workers(root);
}

std::string placement_comment(const Draft& draft, const std::string& source) {
  if (draft.reasons_to_ask.empty()) {
    return fmt::format(
        "# The limits of {}. To run them in front of nginx, add your ports:\n"
        "#   ports: {{outside: {{interface: eth0}}, inside: {{interface: eth1}}}}\n#\n",
        source);
  }
  std::string text = "# The limits of " + source + ".\n";
  text += "# The rules must see requests as nginx does, and\n";
  for (size_t i = 0; i < std::min(draft.reasons_to_ask.size(), max_listed_reasons); ++i)
    text += "#   " + draft.reasons_to_ask[i] + '\n';
  text +=
      "# So let nginx ask Headgate, at the address under decide. At the top of nginx.conf, unless\n"
      "# the package libnginx-mod-http-headgate already loads it:\n"
      "#   load_module modules/ngx_http_headgate_module.so;\n"
      "# In each server below, in place of the limit_req and limit_conn lines that have a rule:\n";
  text += fmt::format("#   headgate {};\n", module_socket);
  for (const ServerBlock* server : draft.limited_servers) {
    const std::string name = server->names.empty() ? "" : ' ' + server->names.front().substr(0, 80);
    text += fmt::format("# Server{} at {}\n", base::printable(name), server->directive->place());
  }
  return text + "#\n";
}

}  // namespace headgate::import
