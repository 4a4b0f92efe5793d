#include "deny_set.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace headgate::policy {
namespace {

bool covers(const base::Prefix& outer, const base::Prefix& inner) {
  return outer.bits <= inner.bits && outer.contains(inner.address);
}

base::Prefix upper_half(const base::Prefix& prefix) {
  base::Address address = prefix.address;
  (prefix.bits < 64 ? address.high : address.low) |= 1ULL << (63 - prefix.bits % 64);
  return {address, static_cast<uint8_t>(prefix.bits + 1)};
}

void append_without(const base::Prefix& prefix, std::span<const base::Prefix> holes,
                    std::vector<base::Prefix>& out) {
  const auto next = std::ranges::lower_bound(holes, prefix);
  if (next != holes.begin() && covers(*std::prev(next), prefix)) return;
  if (next == holes.end() || !covers(prefix, *next)) {
    out.push_back(prefix);
  } else if (*next != prefix) {
    append_without({prefix.address, static_cast<uint8_t>(prefix.bits + 1)}, holes, out);
    append_without(upper_half(prefix), holes, out);
  }
}

}  // namespace

std::vector<base::Prefix> disjoint(std::vector<base::Prefix> prefixes) {
  if (!std::ranges::is_sorted(prefixes)) std::ranges::sort(prefixes);
  std::array<const base::Prefix*, 2> last_of_family{};
  size_t kept = 0;
  for (const base::Prefix prefix : prefixes) {
    const base::Prefix*& last = last_of_family[prefix.address.is_v4() ? 1 : 0];
    if (last == nullptr || !covers(*last, prefix)) last = &(prefixes[kept++] = prefix);
  }
  prefixes.resize(kept);
  return prefixes;
}

std::vector<base::Prefix> subtract(std::span<const base::Prefix> prefixes,
                                   std::span<const base::Prefix> holes) {
  // IPv4 lies in the midst of IPv6, where it would come between a prefix and its holes.
  std::array<std::vector<base::Prefix>, 2> by_family;
  for (const base::Prefix& hole : holes) by_family[hole.address.is_v4() ? 1 : 0].push_back(hole);
  std::vector<base::Prefix> rest;
  rest.reserve(prefixes.size());
  for (const base::Prefix& prefix : prefixes) {
    append_without(prefix, by_family[prefix.address.is_v4() ? 1 : 0], rest);
  }
  return rest;
}

DenySet::DenySet(std::vector<base::Prefix> prefixes) : prefixes_(std::move(prefixes)) {
  std::vector<base::Prefix> v6;
  for (const base::Prefix& prefix : prefixes_) {
    if (prefix.address.is_v4()) {
      const auto first = static_cast<uint32_t>(prefix.address.low);
      v4_.push_back({first, static_cast<uint32_t>(first + (1ULL << (128 - prefix.bits)) - 1)});
    } else {
      v6.push_back(prefix);
    }
  }
  v6_ = base::PrefixSet(v6);
  if (v4_.empty()) return;
  index_.resize((1 << 16) + 1);
  uint32_t range = 0;
  for (uint32_t block = 0; block < index_.size(); ++block) {
    while (range < v4_.size() && v4_[range].last >> 16 < block) ++range;
    index_[block] = range;
  }
}

bool DenySet::contains(base::Address address) const {
  if (!address.is_v4() && v6_.contains(address)) return true;
  const base::Address client = address.without_nat64();
  if (!client.is_v4() || v4_.empty()) return false;
  const auto value = static_cast<uint32_t>(client.low);
  const auto found =
      std::ranges::lower_bound(v4_.begin() + index_[value >> 16],
                               v4_.begin() + index_[(value >> 16) + 1], value, {}, &Range::last);
  return found != v4_.end() && found->first <= value;
}

}  // namespace headgate::policy
