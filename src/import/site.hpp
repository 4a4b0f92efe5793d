#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "directive.hpp"

// An nginx configuration as servers and locations, with inheritance resolved.
namespace headgate::import {

/// One module's settings in one block: limit_req's, or limit_conn's.
struct Limits {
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
  Limits requests;
  Limits connections;
  bool is_internal = false;
  /// `return` and `internal` answer in phases before the one in which nginx limits.
  bool answers_early = false;
};

struct Listen {
  std::string address;  ///< Empty: every address.
  uint16_t port = 0;
  bool tls = false;
  bool proxy_protocol = false;
  bool is_default = false;
};

struct Server {
  const Directive* directive = nullptr;
  bool is_stream = false;
  std::vector<Listen> listens;     ///< On TCP.
  std::vector<std::string> names;  ///< As written.
  /// The first stands for the server's own block. A parent precedes its children.
  std::vector<Location> locations;
  /// The first directive that may answer a request, or move it, before it meets a limit.
  const Directive* detour = nullptr;
};

struct Site {
  bool is_whole = false;  ///< False for a file that is meant to be included in `http`.
  std::vector<Server> servers;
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
