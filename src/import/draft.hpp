#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "ledger.hpp"
#include "region.hpp"
#include "site.hpp"
#include "zone_key.hpp"

// The configuration that is to be printed.
namespace headgate::import {

struct RuleDraft {
  std::string name;
  std::vector<Region> regions;
  ZoneKey key;
  std::vector<std::pair<std::string, std::string>> settings;  ///< As YAML.
};

struct Draft {
  std::set<uint16_t> http_ports;
  std::set<uint16_t> tls_ports;
  std::set<uint16_t> proxy_protocol_ports;
  std::set<std::string> trusted_proxies;
  uint64_t status = 429;
  std::vector<RuleDraft> rules;
  std::map<std::string, size_t> name_uses;
};

/// Gives the rule a valid name of its own, after its zone, and returns that name.
std::string add_rule(Draft& draft, std::string_view zone, RuleDraft rule);

/// Each adds to the draft, and grades its directives.
void translate_listens(const Site& site, Draft& draft);
void translate_real_ip(const Site& site, Ledger& ledger, Draft& draft);
void translate_limit_req(const Site& site, Ledger& ledger, Draft& draft);
void translate_limit_conn(const Site& site, Ledger& ledger, Draft& draft);

std::string to_yaml(const Draft& draft);

}  // namespace headgate::import
