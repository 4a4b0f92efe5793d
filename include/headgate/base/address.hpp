#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/bytes.hpp"

namespace headgate::base {

/// An IPv6 address as a 128-bit number. IPv4 is held as ::ffff:a.b.c.d.
struct Address {
  uint64_t high = 0;
  uint64_t low = 0;

  static constexpr Address v4(uint32_t value) { return {0, 0xffff'0000'0000ULL | value}; }
  static Address v6(const uint8_t* wire) { return {load_be64(wire), load_be64(wire + 8)}; }

  [[nodiscard]] constexpr bool is_v4() const { return high == 0 && low >> 32 == 0xffff; }

  /// The first `bits` of the 128, the rest zero.
  [[nodiscard]] constexpr Address masked(unsigned bits) const {
    if (bits == 0) return {};
    if (bits <= 64) return {high & ~0ULL << (64 - bits), 0};
    return {high, low & ~0ULL << (128 - bits)};
  }

  /// The network that stands for one client, by a prefix length for each family.
  [[nodiscard]] constexpr Address network(unsigned v4_bits = 32, unsigned v6_bits = 64) const {
    return masked(is_v4() ? 96 + v4_bits : v6_bits);
  }

  friend constexpr auto operator<=>(const Address&, const Address&) = default;
};

struct Prefix {
  Address address;     ///< With the host bits zero.
  uint8_t bits = 128;  ///< Of 128: an IPv4 /24 has 120.

  [[nodiscard]] constexpr bool contains(Address other) const {
    return other.masked(bits) == address && other.is_v4() == address.is_v4();
  }

  friend constexpr auto operator<=>(const Prefix&, const Prefix&) = default;
};

/// Neither allocates. A prefix may be a bare address; its host bits are cleared.
std::optional<Address> parse_address(std::string_view text);
std::optional<Prefix> parse_prefix(std::string_view text);

std::string to_string(Address address);
std::string to_string(const Prefix& prefix);

/// Membership in any of many prefixes, in logarithmic time. No IPv6 prefix holds an IPv4 address.
class PrefixSet {
 public:
  PrefixSet() = default;
  explicit PrefixSet(std::span<const Prefix> prefixes);

  [[nodiscard]] bool empty() const { return empty_; }
  [[nodiscard]] bool contains(Address address) const { return !empty_ && search(address); }

 private:
  [[nodiscard]] bool search(Address address) const;

  bool empty_ = true;
  std::vector<Prefix> v4_;  // Sorted and disjoint.
  std::vector<Prefix> v6_;
};

}  // namespace headgate::base
