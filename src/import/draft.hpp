#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "grades.hpp"
#include "refusal.hpp"
#include "request_set.hpp"
#include "site.hpp"
#include "zone_key.hpp"

// The configuration that is to be printed.
namespace headgate::import {

constexpr std::string_view module_socket = "unix:/run/headgate/nginx.sock";

struct RuleDraft {
  std::string name;
  RequestSet requests;  ///< Not empty.
  KeyForm key;
  std::vector<std::pair<std::string, std::string>> settings;  ///< As YAML.
};

struct Draft {
  /// Why nginx should ask Headgate. Without any, Headgate reads the wire in front of nginx.
  std::vector<std::string> reasons_to_ask;
  std::string nginx_group;
  std::vector<const ServerBlock*> limited_servers;
  std::set<uint16_t> seen_ports;  ///< Those whose requests will come before the rules.

  std::set<uint16_t> http_ports;
  std::set<uint16_t> tls_ports;
  std::set<uint16_t> proxy_protocol_ports;
  std::set<std::string> trusted_proxies;
  std::string client_header;  ///< Empty for the default.
  /// Why the client's address may be another than nginx's, in some locations.
  std::map<const Location*, Caveats> client_caveats;
  ErrorReply refusal;
  std::vector<RuleDraft> rules;
  std::map<std::string, size_t> name_uses;
};

/// Gives the rule a valid name of its own, after its zone, and returns that name.
std::string add_rule(Draft& draft, std::string_view zone, RuleDraft rule);

/// Each adds to the draft, and grades its directives. They are called in this order.
void choose_placement(const Directive& root, const Site& site, Draft& draft);
void translate_real_ip(const Site& site, Grades& grades, Draft& draft);
void translate_http_limits(const Site& site, Zones& zones, ErrorReplies& refusals, Grades& grades,
                           SetAlgebra& sets, Draft& draft);
void translate_stream_limits(const Site& site, Zones& zones, Grades& grades, SetAlgebra& sets,
                             Draft& draft);

/// Comment lines that say how to put the rules to work.
std::string placement_comment(const Draft& draft, const std::string& source);
std::string to_yaml(const Draft& draft);

}  // namespace headgate::import
