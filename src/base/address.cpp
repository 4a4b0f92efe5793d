#include "headgate/base/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace headgate::base {

std::optional<Address> parse_address(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != text.npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  std::array<uint8_t, 16> wire{};
  if (inet_pton(AF_INET, terminated.data(), wire.data()) == 1) {
    return Address::v4(load_be32(wire.data()));
  }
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
    auto& family = prefix.address.is_v4() ? v4_ : v6_;
    if (family.empty() || !family.back().contains(prefix.address)) family.push_back(prefix);
  }
}

bool PrefixSet::search(Address address) const {
  const auto& family = address.is_v4() ? v4_ : v6_;
  const auto after = std::upper_bound(family.begin(), family.end(), address,
                                      [](Address a, const Prefix& p) { return a < p.address; });
  return after != family.begin() && std::prev(after)->contains(address);
}

}  // namespace headgate::base
