#include "headgate/http/forwarded.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "headgate/http/fields.hpp"

namespace headgate::http {
namespace {

const FieldName forwarded_for_field("x-forwarded-for");

bool is_port_suffix(std::string_view text) {
  return text.size() > 1 && text.front() == ':' &&
         std::all_of(text.begin() + 1, text.end(), base::is_digit);
}

std::optional<base::Address> parse_hop(std::string_view text) {
  std::string_view suffix;
  if (text.starts_with('[')) {
    const size_t bracket = text.find(']');
    if (bracket == text.npos) return std::nullopt;
    suffix = text.substr(bracket + 1);
    text = text.substr(1, bracket - 1);
  } else if (const size_t colon = text.find(':'); colon != text.npos && colon == text.rfind(':')) {
    suffix = text.substr(colon);
    text = text.substr(0, colon);
  }
  if (!suffix.empty() && !is_port_suffix(suffix)) return std::nullopt;
  return base::parse_address(text);
}

struct HopWalk {
  std::optional<base::Address> reached;
  bool stopped = false;  ///< At a hop that is untrusted or unreadable.
};

HopWalk walk_from_right(std::string_view hops, const base::PrefixSet& trusted) {
  HopWalk walk;
  while (!walk.stopped) {
    // nginx takes spaces as separators too.
    hops = hops.substr(0, hops.find_last_not_of(", \t") + 1);
    if (hops.empty()) break;
    const size_t start = hops.find_last_of(", \t") + 1;
    const auto hop = parse_hop(hops.substr(start));
    if (hop) walk.reached = hop;
    walk.stopped = !hop || !trusted.contains(*hop);
    hops = hops.substr(0, start);
  }
  return walk;
}

}  // namespace

base::Address forwarded_client(const RequestHead& head, base::Address peer,
                               const base::PrefixSet& trusted) {
  if (!trusted.contains(peer)) return peer;
  // Lines come first to last, so each one's walk overrides those before it unless it runs on into
  // them and they yield an address.
  std::optional<base::Address> client;
  FieldValues lines(head, forwarded_for_field);
  while (const auto hops = lines.next()) {
    const HopWalk walk = walk_from_right(*hops, trusted);
    if (walk.stopped || !client) client = walk.reached;
  }
  return client.value_or(peer);
}

}  // namespace headgate::http
