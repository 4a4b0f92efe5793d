#include <algorithm>

#include "headgate/config/bounds.hpp"
#include "sections.hpp"

namespace headgate::config {
namespace {

Decide::Address parse_decide_address(std::string_view text) {
  if (text.starts_with('/')) throw base::BadInput("write a socket as unix:/PATH");
  if (!text.starts_with("unix:")) return {.tcp = parse_endpoint(text, {})};
  text.remove_prefix(text.starts_with("unix:///") ? 7 : 5);
  if (!text.starts_with('/')) throw base::BadInput("expected unix:/PATH, with the whole path");
  return {.unix_socket = parse_socket_path(text)};
}

}  // namespace

Decide read_decide(const Value& value) {
  const Fields fields(value, {"http", "spoe", "module", "threads", "group"});
  std::vector<Decide::Address> taken;
  const auto read_addresses = [&](std::string_view key) {
    std::vector<Decide::Address> addresses;
    const auto given = fields.find(key);
    if (!given || given->is_off()) return addresses;
    for (const Value& item : given->items()) {
      addresses.push_back(item.parsed(parse_decide_address));
      if (std::ranges::find(taken, addresses.back()) != taken.end())
        item.reject("is listed twice; each protocol needs its own address");
      taken.push_back(addresses.back());
    }
    return addresses;
  };
  Decide decide{read_addresses("http"), read_addresses("spoe"), read_addresses("module")};
  if (taken.empty()) value.fail("give an address for http, spoe or module, or remove the section");
  if (const auto v = fields.find("threads")) decide.threads = v->number(1, max_workers);
  if (const auto v = fields.find("group")) decide.group = v->text();
  return decide;
}

}  // namespace headgate::config
