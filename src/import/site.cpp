#include "site.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "headgate/base/ascii.hpp"
#include "text.hpp"

namespace headgate::import {
namespace {

/// Each setting is inherited on its own. A block's limits replace all of its parent's.
LimitSettings inherit(LimitSettings limits, const Directive& block, const std::string& module) {
  if (block.find(module) != nullptr) limits.source = &block;
  if (const auto* status = block.find(module + "_status")) limits.status = status;
  if (const auto* dry_run = block.find(module + "_dry_run")) limits.dry_run = dry_run;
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
      .is_default = directive.has_argument("default_server") || directive.has_argument("default"),
      .is_ipv6 = text.starts_with('['),
      .http2 = directive.has_argument("http2")};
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

bool is_proxy(const Directive& directive) { return directive.name.ends_with("_pass"); }

bool is_handler(const Directive& directive) {
  const std::string& name = directive.name;
  return is_proxy(directive) || name.starts_with("content_by_") || name == "js_content" ||
         name == "empty_gif" || name == "stub_status" || name == "perl" || name == "echo";
}

bool is_rewrite_script(const Directive& directive) {
  return directive.name.starts_with("rewrite_by_") ||
         directive.name.starts_with("server_rewrite_by_");
}

/// As ngx_http_core_find_static_location, which redirects unless a sibling has that very path.
void add_slash_redirects(ServerBlock& server) {
  std::set<std::pair<size_t, std::string>> taken;
  std::vector<Location> redirects;
  for (const Location& location : server.locations) {
    if (location.kind != Location::Kind::exact && location.kind != Location::Kind::prefix) continue;
    taken.emplace(location.parent, location.text);
    if (location.text.size() < 2 || !location.text.ends_with('/') ||
        std::ranges::none_of(location.directive->block, is_proxy)) {
      continue;
    }
    redirects.push_back({.directive = location.directive,
                         .kind = Location::Kind::exact,
                         .text = location.text.substr(0, location.text.size() - 1),
                         .parent = location.parent,
                         .adds_slash = true});
  }
  for (Location& redirect : redirects) {
    if (taken.emplace(redirect.parent, redirect.text).second)
      server.locations.push_back(std::move(redirect));
  }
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
    survey(root);
    return std::move(site_);
  }

 private:
  /// Notes the settings that are taken to hold everywhere if they hold anywhere.
  void survey(const Directive& parent) {
    for (const Directive& directive : parent.block) {
      const std::string& name = directive.name;
      if (name != "map" && name != "geo") survey(directive);
      if (directive.arguments.empty()) continue;
      const std::string word = base::to_lower(directive.argument(0));
      site_.keeps_underscores |= (name == "underscores_in_headers" && word == "on") ||
                                 (name == "ignore_invalid_headers" && word == "off");
      site_.meets_ipv6 |= (name == "listen" && word.starts_with('[')) || name == "set_real_ip_from";
      if (name == "merge_slashes" && word == "off") site_.keeps_slashes = &directive;
      if (name == "set" && word.starts_with('$'))
        site_.assigned.insert(parse_text(directive.argument(0)).front().text);
      if ((name.starts_with("set_") || name.ends_with("_set")) && word.starts_with('$'))
        site_.computed.emplace(parse_text(directive.argument(0)).front().text, &directive);
    }
  }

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
    ServerBlock server{.directive = &block, .is_stream = is_stream, .locations = {own}};
    for (const Directive& directive : block.block) {
      if (directive.name == "server_name") {
        server.names.insert(server.names.end(), directive.arguments.begin(),
                            directive.arguments.end());
      } else if (directive.name == "listen") {
        if (const auto listen = read_listen(directive)) server.listens.push_back(*listen);
      }
    }
    if (block.find("listen") == nullptr) server.listens.push_back({.port = 80});
    if (const auto* ssl = block.find("ssl"); ssl != nullptr && ssl->has_argument("on")) {
      for (Listen& listen : server.listens) listen.tls = true;
    }
    for (Listen& listen : server.listens) {
      listen.http2 |= own.http2 != nullptr && own.http2->has_argument("on");
      if (listen.tls && !is_stream) site_.tls_ports.insert(listen.port);
    }
    read_locations(server, 0);
    add_slash_redirects(server);
    site_.servers.push_back(std::move(server));
  }

  void read_locations(ServerBlock& server, size_t parent) {
    for (const Directive& directive : server.locations[parent].directive->block) {
      if (directive.name != "location") continue;
      Location location = enter(directive, server.locations[parent]);
      location.parent = parent;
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
    const auto innermost = [&](std::string_view name, const Directive* inherited) {
      return block.find(name) != nullptr ? &block : inherited;
    };
    const auto script = std::ranges::find_if(block.block, is_rewrite_script);
    return {.directive = &block,
            .requests = inherit(outer.requests, block, "limit_req"),
            .connections = inherit(outer.connections, block, "limit_conn"),
            .is_internal = outer.is_internal || block.find("internal") != nullptr,
            .has_handler = std::ranges::any_of(block.block, is_handler),
            .script = script != block.block.end() ? &*script : outer.script,
            .http2 = block.find("http2") != nullptr ? block.find("http2") : outer.http2,
            .error_pages = innermost("error_page", outer.error_pages),
            .index = innermost("index", outer.index),
            .root = innermost("alias", innermost("root", outer.root)),
            .default_type = innermost("default_type", outer.default_type),
            .auth_request = innermost("auth_request", outer.auth_request),
            .real_ip_from = innermost("set_real_ip_from", outer.real_ip_from),
            .real_ip_header = innermost("real_ip_header", outer.real_ip_header),
            .real_ip_recursive = innermost("real_ip_recursive", outer.real_ip_recursive)};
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
