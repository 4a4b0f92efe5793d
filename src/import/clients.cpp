// On which ports clients arrive, and through which proxies.
#include "draft.hpp"
#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"

namespace headgate::import {

void translate_listens(const Site& site, Draft& draft) {
  for (const Server& server : site.servers) {
    if (server.is_stream) continue;
    for (const Listen& listen : server.listens) {
      (listen.tls ? draft.tls_ports : draft.http_ports).insert(listen.port);
      if (listen.proxy_protocol) draft.proxy_protocol_ports.insert(listen.port);
    }
  }
  std::erase_if(draft.http_ports, [&](uint16_t port) { return draft.tls_ports.contains(port); });
}

void translate_real_ip(const Site& site, Ledger& ledger, Draft& draft) {
  bool believes_header = false;
  bool is_recursive = false;
  for (const Directive* directive : site.real_ip_directives) {
    const std::string word = base::to_lower(directive->argument(0));
    if (directive->name == "real_ip_header")
      believes_header |= word == "x-forwarded-for" || word == "proxy_protocol";
    if (directive->name == "real_ip_recursive") is_recursive |= word == "on";
  }
  for (const Directive* directive : site.real_ip_directives) {
    const std::string word = base::to_lower(directive->argument(0));
    const auto prefix = base::parse_prefix(word);
    if (directive->name == "set_real_ip_from" && prefix) {
      // Also with another header: a proxy that is trusted is never banned or reset for one client.
      draft.trusted_proxies.insert(base::to_string(*prefix));
      ledger.carried(*directive);
      if (!believes_header)
        ledger.caveat(*directive,
                      "the proxy must send X-Forwarded-For, or all its clients count as one");
    } else if (directive->name == "set_real_ip_from") {
      ledger.caveat(*directive, "trusted_proxies takes addresses and prefixes");
    } else if (word == "x-forwarded-for" || word == "proxy_protocol" || word == "on" ||
               word == "off") {
      ledger.carried(*directive);
      if (word == "off" || (word == "x-forwarded-for" && !is_recursive)) {
        ledger.caveat(
            *directive,
            "Headgate skips every trusted address in the header, as real_ip_recursive on does");
      }
    } else {
      ledger.caveat(*directive, "only X-Forwarded-For and the PROXY protocol name a client");
    }
  }
}

}  // namespace headgate::import
