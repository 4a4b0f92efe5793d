#include "headgate/http/forwarded.hpp"

#include <algorithm>
#include <optional>
#include <string_view>

#include "text.hpp"

namespace headgate::http {
namespace {

/// A port may be obfuscated, as in ":_a1" (RFC 7239 §6.3).
bool is_port_suffix(std::string_view text) {
  return text.size() > 1 && text.front() == ':' &&
         (text[1] == '_' || std::all_of(text.begin() + 1, text.end(), base::is_digit));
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

bool is_hop_separator(char c) { return c == ',' || is_blank(c); }

/// nginx takes spaces as separators too.
std::optional<base::Address> take_last_address(std::string_view& hops) {
  size_t start = hops.size();
  while (start > 0 && !is_hop_separator(hops[start - 1])) --start;
  const std::string_view hop = hops.substr(start);
  hops = hops.substr(0, start);
  if (const auto v4 = base::parse_ipv4(hop)) return base::Address::v4(*v4);
  return parse_hop(hop);
}

/// Takes what follows the last separator outside quotes. It reads from the right, so that a quote
/// which the client left open cannot swallow what a proxy appended.
std::string_view take_last_item(std::string_view& text, char separator) {
  size_t start = text.size();
  for (bool is_quoted = false; start > 0 && (is_quoted || text[start - 1] != separator); --start) {
    // An opening quote follows "=", and any other inside a string follows a backslash.
    const bool is_escaped = is_quoted && start > 1 && text[start - 2] == '\\';
    if (text[start - 1] == '"' && !is_escaped) is_quoted = !is_quoted;
  }
  const std::string_view item = text.substr(start);
  text = text.substr(0, start - (start > 0 ? 1 : 0));
  return base::trim(item);
}

/// The one `for` of the last element (RFC 7239 §4).
std::optional<base::Address> take_last_element(std::string_view& elements) {
  std::string_view node;
  for (std::string_view pairs = take_last_item(elements, ','); !pairs.empty();) {
    const std::string_view pair = take_last_item(pairs, ';');
    if (!starts_as(pair, "for=")) continue;
    if (!node.empty()) return std::nullopt;
    node = pair.substr(4);
  }
  if (node.size() >= 2 && node.front() == '"' && node.back() == '"') {
    node = node.substr(1, node.size() - 2);
  }
  return parse_hop(node);
}

struct HopWalk {
  std::optional<base::Address> reached;
  bool stopped = false;  ///< At a hop that is untrusted or unreadable.
};

HopWalk walk_from_right(std::string_view hops, bool is_forwarded, const base::PrefixSet& trusted) {
  HopWalk walk;
  while (!walk.stopped) {
    while (!hops.empty() && is_hop_separator(hops.back())) hops.remove_suffix(1);
    if (hops.empty()) break;
    const auto hop = is_forwarded ? take_last_element(hops) : take_last_address(hops);
    if (hop) walk.reached = hop;
    walk.stopped = !hop || !trusted.contains(*hop);
  }
  return walk;
}

}  // namespace

[[gnu::flatten]] base::Address ClientHeader::client(const RequestHead& head, base::Address proxy,
                                                    const base::PrefixSet& trusted) const {
  // A lone address is the client whether it is trusted or not.
  const auto only = is_forwarded_ ? std::nullopt : base::parse_ipv4(sole_field(head, name_));
  return only ? base::Address::v4(*only) : walk_lines(head, proxy, trusted);
}

// Lines come first to last, so each one's walk overrides those before it unless it runs on into
// them and they yield an address.
[[gnu::noinline]] base::Address ClientHeader::walk_lines(const RequestHead& head,
                                                         base::Address proxy,
                                                         const base::PrefixSet& trusted) const {
  base::Address client = proxy;
  bool is_named = false;
  FieldValues lines(head, name_);
  while (const auto hops = lines.next()) {
    const HopWalk walk = walk_from_right(*hops, is_forwarded_, trusted);
    if (walk.stopped || !is_named) {
      client = walk.reached.value_or(proxy);
      is_named = walk.reached.has_value();
    }
  }
  return client;
}

}  // namespace headgate::http
