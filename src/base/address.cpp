#include "headgate/base/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace headgate::base {

std::optional<Address> parse_address(std::string_view text) {
  if (const auto v4 = parse_ipv4(text)) return Address::v4(*v4);
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != text.npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  std::array<uint8_t, 16> wire{};
  if (inet_pton(AF_INET6, terminated.data(), wire.data()) == 1) return Address::v6(wire.data());
  return std::nullopt;
}

std::optional<Prefix> parse_prefix(std::string_view text) {
  const size_t slash = text.find('/');
  const auto address = parse_address(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == text.npos) return Prefix{*address, 128};

  unsigned bits = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, bits);
  const unsigned width = text.find(':') == text.npos ? 32 : 128;
  if (error != std::errc{} || stop != end || bits > width) return std::nullopt;
  bits += 128 - width;
  return Prefix{address->masked(bits), static_cast<uint8_t>(bits)};
}

std::string to_string(Address address) {
  std::array<uint8_t, 16> wire{};
  store_be64(wire.data(), address.high);
  store_be64(wire.data() + 8, address.low);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return address.is_v4() ? inet_ntop(AF_INET, wire.data() + 12, text.data(), text.size())
                         : inet_ntop(AF_INET6, wire.data(), text.data(), text.size());
}

std::string to_string(const Prefix& prefix) {
  if (prefix.bits == 128) return to_string(prefix.address);
  return to_string(prefix.address) + '/' +
         std::to_string(prefix.bits - (prefix.address.is_v4() ? 96 : 0));
}

PrefixSet::PrefixSet(std::span<const Prefix> prefixes) : empty_(prefixes.empty()) {
  std::vector<Prefix> sorted(prefixes.begin(), prefixes.end());
  std::sort(sorted.begin(), sorted.end());
  for (const Prefix& prefix : sorted) {
    if (!prefix.address.is_v4()) {
      if (v6_.empty() || !v6_.back().contains(prefix.address)) v6_.push_back(prefix);
    } else if (const auto first = static_cast<uint32_t>(prefix.address.low);
               v4_.empty() || first - v4_.back().first > v4_.back().span) {
      v4_.push_back({first, static_cast<uint32_t>((1ULL << (128 - prefix.bits)) - 1)});
    }
  }
}

bool PrefixSet::has_v6(Address address) const {
  if (address.is_nat64() && has_v4(address.low)) return true;
  const auto after = std::upper_bound(v6_.begin(), v6_.end(), address,
                                      [](Address a, const Prefix& p) { return a < p.address; });
  return after != v6_.begin() && std::prev(after)->contains(address);
}

}  // namespace headgate::base
