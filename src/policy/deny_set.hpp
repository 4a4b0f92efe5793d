#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "headgate/base/address.hpp"

namespace headgate::policy {

/// The same addresses in order, without the prefixes that lie within another.
std::vector<base::Prefix> disjoint(std::vector<base::Prefix> prefixes);

/// The addresses of `prefixes` that are in none of `holes`. Both must be disjoint().
std::vector<base::Prefix> subtract(std::span<const base::Prefix> prefixes,
                                   std::span<const base::Prefix> holes);

/// Membership in millions of prefixes. It is asked for every packet, so an IPv4 address is found
/// through an index of its first 16 bits, in two or three cache lines.
class DenySet {
 public:
  /// `prefixes` must be disjoint().
  explicit DenySet(std::vector<base::Prefix> prefixes);

  [[nodiscard]] bool contains(base::Address address) const;
  [[nodiscard]] const std::vector<base::Prefix>& prefixes() const { return prefixes_; }

 private:
  struct Range {
    uint32_t first;
    uint32_t last;
  };

  std::vector<base::Prefix> prefixes_;
  base::PrefixSet v6_;
  std::vector<Range> v4_;
  std::vector<uint32_t> index_;  // For each /16, the first range that does not end before it.
};

}  // namespace headgate::policy
