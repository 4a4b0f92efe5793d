#include "addresses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

using Networks = std::map<base::Prefix, std::string>;

constexpr unsigned v4_offset = 96;

void add_range(uint64_t first, uint64_t last, std::vector<base::Prefix>& networks) {
  while (first <= last) {
    const unsigned free = std::min<unsigned>(std::countr_zero(first | 1ULL << 32),
                                             std::bit_width(last - first + 1) - 1);
    networks.push_back({base::Address::v4(first), static_cast<uint8_t>(128 - free)});
    first += 1ULL << free;
  }
}

std::vector<base::Prefix> parse_networks(const std::string& text) {
  if (const auto prefix = base::parse_prefix(text)) return {*prefix};
  const size_t dash = text.find('-');
  const auto first = base::parse_address(text.substr(0, dash));
  const auto last = base::parse_address(text.substr(dash + 1));
  if (!first || !last || !first->is_v4() || !last->is_v4())
    throw Untranslatable("\"" + text + "\" is not an address, a prefix or a range");
  std::vector<base::Prefix> networks;
  add_range(static_cast<uint32_t>(first->low), static_cast<uint32_t>(last->low), networks);
  return networks;
}

/// Among prefixes the longest wins. Among ranges the latest does.
void set_networks(Networks& networks, const std::string& text, const std::string& value,
                  bool are_ranges) {
  for (const base::Prefix& network : parse_networks(text)) {
    auto inner = networks.lower_bound(network);
    while (are_ranges && inner != networks.end() && network.contains(inner->first.address))
      inner = networks.erase(inner);
    networks[network] = value;
  }
}

std::vector<GeoLayer> layers_of(const Networks& networks, const std::string& otherwise) {
  std::vector<GeoLayer> layers{{otherwise}};
  std::map<std::pair<size_t, std::string>, size_t> by_depth_and_value;
  std::vector<std::pair<base::Prefix, size_t>> around;  // With its layer; the widest first.
  for (const auto& [network, value] : networks) {
    std::erase_if(around, [&, at = network.address](auto& a) { return !a.first.contains(at); });
    GeoLayer& outer = layers[around.empty() ? 0 : around.back().second];
    if (outer.value == value) continue;
    outer.holes.push_back(network);
    const auto [found, is_new] =
        by_depth_and_value.try_emplace({around.size(), value}, layers.size());
    if (is_new) layers.push_back({value});
    layers[found->second].networks.push_back(network);
    around.emplace_back(network, found->second);
  }
  return layers;
}

/// Tries each next octet, and goes deeper only where the regex is undecided.
class OctetSearch {
 public:
  OctetSearch(const Regex& regex, Budget& budget) : regex_(regex), budget_(budget) {}

  /// False if too much is undecided.
  bool search(const std::string& start, uint64_t network, unsigned shift) {
    if (++searches_ > max_searches) return false;
    budget_.spend(1000);
    for (uint64_t octet = 0; octet < 256; ++octet) {
      const std::string text = start + std::to_string(octet) + (shift > 0 ? "." : "");
      const uint64_t first = network | octet << shift;
      const Regex::Matches matches = shift > 0            ? regex_.starting_with(text)
                                     : regex_.finds(text) ? Regex::Matches::all
                                                          : Regex::Matches::none;
      if (matches == Regex::Matches::some && !search(text, first, shift - 8)) return false;
      if (matches != Regex::Matches::all) continue;
      if (ranges_.empty() || ranges_.back().second + 1 != first) ranges_.emplace_back(first, 0);
      ranges_.back().second = first + (1ULL << shift) - 1;
    }
    return true;
  }

  void add_networks(std::vector<base::Prefix>& networks) const {
    for (const auto& [first, last] : ranges_) add_range(first, last, networks);
  }

 private:
  static constexpr size_t max_searches = 300;

  const Regex& regex_;
  Budget& budget_;
  size_t searches_ = 0;
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;
};

/// After a dot, `.*` or `\d+\.\d+$` asks nothing more of an address, but keeps a search undecided.
std::string without_free_octets(const std::string& pattern) {
  RegexParts parts(pattern);
  auto& elements = parts.elements;
  if (parts.has_alternatives()) return pattern;
  if (!elements.empty() && elements.back() == "$") elements.pop_back();
  if (!elements.empty() && (elements.back() == ".*" || elements.back() == ".+")) {
    const bool after_dot = elements.size() > 1 && elements[elements.size() - 2] == "\\.";
    if (after_dot || elements.back() == ".*")
      return parts.flags + parts.join(0, elements.size() - 1);
  }
  const auto is_octet = [](const std::string& e) {
    return e == "\\d+" || e == "[0-9]+" || e == "\\d{1,3}" || e == "[0-9]{1,3}";
  };
  if (std::ranges::count(elements, "\\.") != 3 || !is_octet(elements.back())) return pattern;
  size_t size = elements.size() - 1;
  if (elements[size - 1] != "\\.") return pattern;
  while (size > 2 && is_octet(elements[size - 2]) && elements[size - 3] == "\\.") size -= 2;
  return parts.flags + parts.join(0, size);
}

void add_matching(const std::string& pattern, SetAlgebra& sets, std::vector<base::Prefix>& networks,
                  Caveats& caveats) {
  std::string anchored = without_free_octets(pattern);
  if (!sets.regex(anchored).is_anchored()) {
    caveats.insert("a regex on the address is taken to match from its start");
    anchored = "^(?:" + anchored + ')';
  }
  OctetSearch search(sets.regex(anchored), sets.budget());
  if (!search.search("", 0, 24))
    throw Untranslatable("a regex on the address equals no short list of prefixes; use geo");
  search.add_networks(networks);
}

}  // namespace

std::vector<GeoLayer> read_geo(const Directive& geo, Caveats& caveats) {
  Networks networks;
  std::string otherwise;
  bool are_ranges = false;
  for (const Directive& entry : geo.block) {
    if (entry.name == "ranges") {
      are_ranges = true;
    } else if (entry.name == "proxy" || entry.name == "proxy_recursive") {
      caveats.insert("geo has proxies of its own; list them in trusted_proxies");
    } else if (entry.name == "include") {
      caveats.insert("the addresses of the include at " + entry.place() + " are missing");
    } else if (entry.name == "default") {
      otherwise = entry.argument(0);
    } else if (entry.name == "delete") {
      if (are_ranges) throw Untranslatable("it deletes a range");
      for (const base::Prefix& network : parse_networks(entry.argument(0))) networks.erase(network);
    } else if (entry.name != "volatile") {
      set_networks(networks, entry.name, entry.argument(0), are_ranges);
    }
  }
  return layers_of(networks, otherwise);
}

Test client_in(const std::vector<base::Prefix>& networks) {
  Test test{Field::client};
  for (const base::Prefix& network : networks) test.values.push_back(base::to_string(network));
  return test;
}

std::vector<std::string> address_regexes(const std::vector<base::Prefix>& networks) {
  std::vector<std::string> regexes;
  for (const base::Prefix& network : networks) {
    if (!network.address.is_v4()) continue;
    std::string regex = "^";
    for (int start = v4_offset; start < 128; start += 8) {
      const unsigned first = network.address.low >> (120 - start) & 255;
      const unsigned count = 256 >> std::clamp(network.bits - start, 0, 8);
      std::string octet = count == 256 ? "\\d+" : std::to_string(first);
      for (unsigned i = 1; i < count && count < 256; ++i) octet += fmt::format("|{}", first + i);
      regex += count == 1 || count == 256 ? octet : "(?:" + octet + ')';
      regex += start == 120 ? "$" : "\\.";
    }
    regexes.push_back(std::move(regex));
  }
  return regexes;
}

RequestSet clients_spelled(Syntax syntax, const std::vector<std::string>& patterns, bool meets_ipv6,
                           SetAlgebra& sets, Caveats& caveats) {
  std::vector<base::Prefix> networks;
  for (const std::string& pattern : patterns) {
    if (syntax == Syntax::regex) {
      add_matching(pattern, sets, networks, caveats);
      if (meets_ipv6 && (pattern.find(':') != pattern.npos || pattern.find("\\.") == pattern.npos))
        caveats.insert("a regex on the address is tried on IPv4 addresses only");
    } else if (const auto address = base::parse_address(pattern);
               address && base::to_string(*address) == pattern) {
      networks.push_back({*address});
    }
  }
  return passing(client_in(networks));
}

}  // namespace headgate::import
