// Through which proxies clients arrive. Headgate has one setting, and nginx one for each block.
#include <algorithm>

#include "draft.hpp"
#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr std::string_view default_header = "X-Real-IP";  // nginx's, when none is named.

std::string setting_in(const Directive* block, std::string_view name, std::string_view otherwise) {
  return block == nullptr ? std::string(otherwise) : block->find(name)->argument(0);
}

bool is_header_name(std::string_view name) {
  return !name.empty() && name.size() <= 256 &&
         std::ranges::all_of(base::to_lower(name), [](char c) {
           return base::is_digit(c) || (c >= 'a' && c <= 'z') || c == '-' || c == '_';
         });
}

class ProxyTranslator {
 public:
  ProxyTranslator(const Site& site, Grades& grades, Draft& draft)
      : site_(site), grades_(grades), draft_(draft) {}

  void translate() {
    for (const Directive* directive : site_.real_ip_directives) {
      const auto prefix = base::parse_prefix(directive->argument(0));
      if (directive->name == "set_real_ip_from" && !prefix) {
        grades_.caveat(*directive, "trusted_proxies takes addresses and prefixes");
        lacks_proxy_ = true;
        continue;
      }
      if (directive->name == "set_real_ip_from")
        draft_.trusted_proxies.insert(base::to_string(*prefix));
      grades_.carried(*directive);
    }
    choose_header();
    const bool stays_in_nginx = lets_clients_choose();
    if (stays_in_nginx) {
      draft_.reasons_to_ask.emplace_back(
          "set_real_ip_from trusts every address, so it must stay in nginx");
      draft_.trusted_proxies.clear();
      draft_.client_header.clear();
    }
    for (const ServerBlock& server : site_.servers) {
      for (const Location& location : server.locations) {
        if (server.is_stream || location.adds_slash) continue;
        if (stays_in_nginx) {
          compare_with_server(location, server.locations.front());
        } else {
          compare(location);
        }
      }
    }
  }

 private:
  /// The one that most servers read, and servers with limits above all.
  void choose_header() {
    std::map<std::string, size_t> votes;
    const auto vote = [&](const ServerBlock& server, size_t weight) {
      for (const Location& location : server.locations) {
        if (location.real_ip_from == nullptr) continue;
        const std::string name =
            setting_in(location.real_ip_header, "real_ip_header", default_header);
        if (is_header_name(name)) votes[name] += weight;
        return;
      }
    };
    for (const ServerBlock& server : site_.servers) vote(server, 1);
    for (const ServerBlock* server : draft_.limited_servers) vote(*server, site_.servers.size());
    const auto most = std::ranges::max_element(votes, {}, [](const auto& v) { return v.second; });
    if (most == votes.end()) return;
    header_ = base::to_lower(most->first);
    if (header_ != "x-forwarded-for" && header_ != "proxy_protocol")
      draft_.client_header = most->first;
  }

  /// nginx may take one hop from any peer, as it does behind a cloud's balancer. Headgate would go
  /// on through all trusted hops, to the part of X-Forwarded-For that the client wrote.
  [[nodiscard]] bool lets_clients_choose() const {
    const auto is_everyone = [](const std::string& prefix) { return prefix.ends_with("/0"); };
    const auto recurses = [](const Directive* directive) {
      return directive->name == "real_ip_recursive" && directive->has_argument("on");
    };
    return std::ranges::any_of(draft_.trusted_proxies, is_everyone) &&
           (header_ == "proxy_protocol" ||
            (header_ == "x-forwarded-for" &&
             std::ranges::none_of(site_.real_ip_directives, recurses)));
  }

  void compare_with_server(const Location& location, const Location& server) {
    if (location.real_ip_from != server.real_ip_from ||
        location.real_ip_header != server.real_ip_header) {
      draft_.client_caveats[&location].insert(
          "the module asks before a location's real_ip settings apply; move them to the server");
    }
  }

  bool trusts_all(const Directive* block) {
    const auto [found, is_new] = trusts_all_.try_emplace(block, draft_.trusted_proxies.empty());
    if (!is_new || block == nullptr) return found->second;
    std::set<std::string> own;
    for (const Directive& directive : block->block) {
      if (directive.name != "set_real_ip_from") continue;
      if (const auto prefix = base::parse_prefix(directive.argument(0)))
        own.insert(base::to_string(*prefix));
    }
    return found->second = own == draft_.trusted_proxies;
  }

  void compare(const Location& location) {
    const auto differs = [&](const std::string& text, const Directive* block, const char* name) {
      draft_.client_caveats[&location].insert(text);
      if (block != nullptr) grades_.caveat(*block->find(name), text);
    };
    if (!trusts_all(location.real_ip_from)) {
      differs(
          "trusted_proxies holds for every server and location, which set_real_ip_from does not",
          location.real_ip_from, "set_real_ip_from");
    }
    if (location.real_ip_from == nullptr) return;
    if (lacks_proxy_) differs("a proxy of set_real_ip_from is not in trusted_proxies", nullptr, "");
    const std::string header =
        base::to_lower(setting_in(location.real_ip_header, "real_ip_header", default_header));
    const bool is_recursive = base::equal_ignoring_case(
        setting_in(location.real_ip_recursive, "real_ip_recursive", "off"), "on");
    if (header != header_) {
      differs("one header names the client for all rules, and that is not " + header,
              location.real_ip_header, "real_ip_header");
    } else if (header == "proxy_protocol") {
      differs("if a PROXY header names a trusted address, Headgate goes on to X-Forwarded-For",
              location.real_ip_header, "real_ip_header");
    } else if (header.find("forwarded") != header.npos && !is_recursive) {
      differs("Headgate skips every trusted address in the header, as real_ip_recursive on does",
              location.real_ip_header, "real_ip_header");
    }
  }

  const Site& site_;
  Grades& grades_;
  Draft& draft_;
  std::string header_;
  bool lacks_proxy_ = false;
  std::map<const Directive*, bool> trusts_all_;
};

}  // namespace

void translate_real_ip(const Site& site, Grades& grades, Draft& draft) {
  if (!site.real_ip_directives.empty()) ProxyTranslator(site, grades, draft).translate();
}

}  // namespace headgate::import
