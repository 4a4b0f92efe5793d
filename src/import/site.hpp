#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "directive.hpp"

// An nginx configuration as servers and locations, with inheritance resolved.
namespace headgate::import {

/// One module's settings in one block: limit_req's, or limit_conn's.
struct LimitSettings {
  const Directive* source = nullptr;  ///< The block whose list of limits is in force.
  const Directive* status = nullptr;
  const Directive* dry_run = nullptr;
};

struct Location {
  enum class Kind : uint8_t { server, exact, prefix, regex, named };
  const Directive* directive = nullptr;
  Kind kind = Kind::server;
  std::string text;            ///< For `~*`, with "(?i)" in front.
  bool stops_regexes = false;  ///< `^~`
  size_t parent = 0;
  LimitSettings requests;
  LimitSettings connections;
  bool is_internal = false;
  bool has_handler = false;  ///< Such as `proxy_pass`. Without one, it serves files.
  /// Stands for the redirect from "/a" that nginx makes for a proxied location "/a/".
  bool adds_slash = false;
  const Directive* script = nullptr;  ///< A `rewrite_by_lua` or the like that is in force.
  const Directive* http2 = nullptr;   ///< The `http2` directive that is in force.

  // The innermost block that has each of these directives, or null.
  const Directive* error_pages = nullptr;
  const Directive* index = nullptr;
  const Directive* root = nullptr;  ///< Or `alias`.
  const Directive* default_type = nullptr;
  const Directive* auth_request = nullptr;
  const Directive* real_ip_from = nullptr;
  const Directive* real_ip_header = nullptr;
  const Directive* real_ip_recursive = nullptr;
};

struct Listen {
  std::string address;  ///< Empty: every address.
  uint16_t port = 0;
  bool tls = false;
  bool proxy_protocol = false;
  bool is_default = false;
  bool is_ipv6 = false;
  bool http2 = false;
};

struct ServerBlock {
  const Directive* directive = nullptr;
  bool is_stream = false;
  std::vector<Listen> listens;     ///< On TCP.
  std::vector<std::string> names;  ///< As written.
  /// The first stands for the server's own block. A parent precedes its children.
  std::vector<Location> locations;
};

struct Site {
  bool is_whole = false;           ///< False for a file that is meant to be included in `http`.
  bool keeps_underscores = false;  ///< In the names of headers.
  bool meets_ipv6 = false;         ///< It listens on IPv6, or a proxy names its clients.
  const Directive* keeps_slashes = nullptr;  ///< `merge_slashes off`
  std::set<uint16_t> tls_ports;              ///< One `ssl` is enough for all servers on a port.
  std::set<std::string> assigned;            ///< The variables that a `set` names.
  /// Those that another module assigns, as with `set_by_lua`.
  std::map<std::string, const Directive*> computed;
  std::vector<ServerBlock> servers;
  std::map<std::string, const Directive*> zones;
  std::map<std::string, const Directive*> variables;  ///< `map` and `geo`, by "$name".
  std::vector<const Directive*> limit_directives;     ///< Those in blocks where nginx takes them.
  std::vector<const Directive*> real_ip_directives;
};

Site read_site(const Directive& root);

/// What follows "NAME=" in a directive's arguments, or nothing.
std::string_view option(const Directive& directive, std::string_view name);

/// Digits, as nginx writes a number. Throws base::BadInput.
uint64_t whole_number(const Directive& directive, std::string_view text);

}  // namespace headgate::import
