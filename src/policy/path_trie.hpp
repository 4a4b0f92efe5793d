#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/bytes.hpp"

namespace headgate::policy {

/// The first eight bytes, or all that there are with zeros above them. Reads no further.
inline uint64_t leading_word(const char* at, size_t size) {
  using base::load;
  if (size >= 8) return load<uint64_t>(at);
  if (size >= 4)
    return load<uint32_t>(at) | uint64_t{load<uint32_t>(at + size - 4)} << (size - 4) * 8;
  if (size == 0) return 0;
  return load<uint8_t>(at) | load<uint8_t>(at + size / 2) << size / 2 * 8 |
         load<uint8_t>(at + size - 1) << (size - 1) * 8;
}

/// Radix tries, in shared arrays, that find every literal which equals or starts a path.
class PathTrie {
 public:
  struct Entry {
    std::string literal;
    bool is_prefix = false;
    uint32_t value = 0;
  };

  /// Builds one more trie, of at least one entry, and returns its root. No root is zero.
  uint32_t add(std::vector<Entry> entries);

  /// Of all the tries.
  [[nodiscard]] size_t values() const { return values_.size(); }

  /// Returns the visitor, as those that build on this do. One that is passed on by value, and not
  /// by its address, can stay in registers.
  template <class Visit>
  Visit find(uint32_t root, std::string_view path, Visit visit) const {
    const char* at = path.data();
    size_t left = path.size();
    const Node* const nodes = nodes_.data();
    for (uint32_t index = root; index != 0;) {
      const Node& node = nodes[index];
      if (left < node.size || (leading_word(at, left) & node.mask) != node.label) break;
      at += node.size;
      left -= node.size;
      const uint32_t end = left == 0 ? node.exact_end : node.prefix_end;
      for (uint32_t value = node.values; value != end; ++value) visit(values_[value]);
      if (left == 0) break;
      const uint32_t branch = uint32_t{static_cast<uint8_t>(*at)} - node.first_byte;
      if (branch >= node.branches) break;
      index = children_[node.children + branch];
    }
    return visit;
  }

 private:
  struct Node {
    uint64_t label = 0;  // Up to eight bytes, with the one that chose this node.
    uint64_t mask = 0;
    uint32_t values = 0;  // Those of prefixes that end here, then those of whole paths.
    uint32_t prefix_end = 0;
    uint32_t exact_end = 0;
    uint32_t children = 0;  // One for each byte from `first_byte` on; zero where there is none.
    uint16_t branches = 0;
    uint8_t first_byte = 0;
    uint8_t size = 0;
  };

  /// Sorted entries that agree on their first `depth` bytes, and the place that leads to them.
  struct Subtree {
    std::span<const Entry> entries;
    size_t depth;
    size_t link;
  };

  void add_node(const Subtree& subtree, std::vector<Subtree>& pending);

  std::vector<Node> nodes_{1};
  std::vector<uint32_t> children_;
  std::vector<uint32_t> values_;
};

}  // namespace headgate::policy
