#include "site.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

const Directive* find_in(const Directive& parent, std::string_view name) {
  const auto found = std::ranges::find(parent.block, name, &Directive::name);
  return found == parent.block.end() ? nullptr : &*found;
}

/// Each setting is inherited on its own. A block's limits replace all of its parent's.
Limits inherit(Limits limits, const Directive& block, const std::string& module) {
  if (find_in(block, module) != nullptr) limits.source = &block;
  if (const auto* status = find_in(block, module + "_status")) limits.status = status;
  if (const auto* dry_run = find_in(block, module + "_dry_run")) limits.dry_run = dry_run;
  return limits;
}

void read_modifier(Location& location) {
  using Kind = Location::Kind;
  const Directive& directive = *location.directive;
  const bool apart = directive.arguments.size() > 1;
  std::string_view modifier = apart ? directive.argument(0) : std::string_view();
  std::string_view text = directive.argument(apart ? 1 : 0);
  for (const std::string_view joined : {"=", "^~", "~*", "~"}) {
    if (!modifier.empty() || !text.starts_with(joined)) continue;
    modifier = joined;
    text.remove_prefix(joined.size());
  }
  location.text = std::string(modifier == "~*" ? "(?i)" : "").append(text);
  location.stops_regexes = modifier == "^~";
  if (modifier == "=") {
    location.kind = Kind::exact;
  } else if (modifier == "~" || modifier == "~*") {
    location.kind = Kind::regex;
  } else if (modifier.empty() || modifier == "^~") {
    location.kind = text.starts_with('@') ? Kind::named : Kind::prefix;
  } else {
    directive.fail("expected =, ^~, ~ or ~* before the path");
  }
}

std::optional<Listen> read_listen(const Directive& directive) {
  const std::string_view text = directive.argument(0);
  if (text.starts_with("unix:") || directive.has_argument("quic") ||
      directive.has_argument("udp")) {
    return std::nullopt;
  }
  Listen listen{
      .port = 80,
      .tls = directive.has_argument("ssl"),
      .proxy_protocol = directive.has_argument("proxy_protocol"),
      .is_default = directive.has_argument("default_server") || directive.has_argument("default")};
  const size_t digits = text.find_last_not_of("0123456789-") + 1;
  listen.address = text;
  if (digits == 0 || text[digits - 1] == ':') {
    if (text.find('-', digits) != text.npos) return std::nullopt;  // A stream's range of ports.
    const uint64_t port = whole_number(directive, text.substr(digits));
    if (port == 0 || port > UINT16_MAX) directive.fail("a port is from 1 to 65535");
    listen.port = port;
    listen.address.resize(digits == 0 ? 0 : digits - 1);
  }
  if (listen.address == "*" || listen.address == "0.0.0.0" || listen.address == "[::]")
    listen.address.clear();
  return listen;
}

bool is_detour(const Directive& directive, const Location& location) {
  if (directive.name == "rewrite")
    return !directive.has_argument("break") || location.kind == Location::Kind::server;
  if (directive.name == "if")
    return find_in(directive, "return") != nullptr || find_in(directive, "rewrite") != nullptr;
  // A request is limited once, in the first location that has limits.
  return directive.name == "try_files" && location.requests.source == nullptr &&
         !directive.arguments.empty() && !directive.arguments.back().starts_with('=');
}

class SiteReader {
 public:
  Site read(const Directive& root) {
    for (const Directive& directive : root.block) {
      if (directive.name != "http" && directive.name != "stream") continue;
      site_.is_whole = true;
      read_module(directive, directive.name == "stream");
    }
    if (!site_.is_whole) read_module(root, false);
    return std::move(site_);
  }

 private:
  void read_module(const Directive& module, bool is_stream) {
    const Location top = enter(module, {});
    for (const Directive& directive : module.block) {
      if (directive.name == "limit_req_zone" || directive.name == "limit_conn_zone") {
        const std::string_view zone = option(directive, "zone");
        if (zone.empty()) directive.fail("zone=NAME:SIZE is missing");
        site_.zones.emplace(zone.substr(0, zone.find(':')), &directive);
      } else if ((directive.name == "map" || directive.name == "geo") &&
                 !directive.arguments.empty()) {
        site_.variables.emplace(base::to_lower(directive.arguments.back()), &directive);
      } else if (directive.name == "server" && directive.has_block) {
        read_server(directive, enter(directive, top), is_stream);
      }
    }
    // A few lines pasted out of a server stand for that server.
    if (!site_.is_whole && site_.servers.empty()) read_server(module, top, false);
  }

  void read_server(const Directive& block, const Location& own, bool is_stream) {
    Server server{.directive = &block, .is_stream = is_stream, .locations = {own}};
    for (const Directive& directive : block.block) {
      if (directive.name == "server_name") {
        server.names.insert(server.names.end(), directive.arguments.begin(),
                            directive.arguments.end());
      } else if (directive.name == "listen") {
        if (const auto listen = read_listen(directive)) server.listens.push_back(*listen);
      }
    }
    if (find_in(block, "listen") == nullptr) server.listens.push_back({.port = 80});
    if (const auto* ssl = find_in(block, "ssl"); ssl != nullptr && ssl->has_argument("on")) {
      for (Listen& listen : server.listens) listen.tls = true;
    }
    read_locations(server, 0);
    site_.servers.push_back(std::move(server));
  }

  void read_locations(Server& server, size_t parent) {
    for (const Directive& directive : server.locations[parent].directive->block) {
      if (server.detour == nullptr && is_detour(directive, server.locations[parent]))
        server.detour = &directive;
      if (directive.name != "location") continue;
      Location location = enter(directive, server.locations[parent]);
      location.parent = parent;
      location.answers_early |= server.locations.front().answers_early;
      read_modifier(location);
      server.locations.push_back(std::move(location));
      read_locations(server, server.locations.size() - 1);
    }
  }

  Location enter(const Directive& block, const Location& outer) {
    for (const Directive& directive : block.block) {
      const std::string& name = directive.name;
      for (const std::string module : {"limit_req", "limit_conn"}) {
        if (name == module || name == module + "_status" || name == module + "_dry_run") {
          site_.limit_directives.push_back(&directive);
        }
      }
      if (name == "set_real_ip_from" || name == "real_ip_header" || name == "real_ip_recursive") {
        site_.real_ip_directives.push_back(&directive);
      }
    }
    const bool is_internal = outer.is_internal || find_in(block, "internal") != nullptr;
    return {.directive = &block,
            .requests = inherit(outer.requests, block, "limit_req"),
            .connections = inherit(outer.connections, block, "limit_conn"),
            .is_internal = is_internal,
            .answers_early = is_internal || find_in(block, "return") != nullptr};
  }

  Site site_;
};

}  // namespace

Site read_site(const Directive& root) { return SiteReader().read(root); }

std::string_view option(const Directive& directive, std::string_view name) {
  for (const std::string_view argument : directive.arguments) {
    if (argument.starts_with(name) && argument.substr(name.size()).starts_with('=')) {
      return argument.substr(name.size() + 1);
    }
  }
  return {};
}

uint64_t whole_number(const Directive& directive, std::string_view text) {
  uint32_t number = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || stop != text.end()) {
    directive.fail("\"" + base::printable(text.substr(0, 40)) +
                   "\" is not a number that nginx takes here");
  }
  return number;
}

}  // namespace headgate::import
