#include "path_trie.hpp"

#include <algorithm>
#include <tuple>

namespace headgate::policy {

uint32_t PathTrie::add(std::vector<Entry> entries) {
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.literal, b.is_prefix, a.value) < std::tie(b.literal, a.is_prefix, b.value);
  });
  const size_t root_link = children_.size();
  children_.push_back(0);
  std::vector<Subtree> pending{{entries, 0, root_link}};
  while (!pending.empty()) {
    const Subtree subtree = pending.back();
    pending.pop_back();
    add_node(subtree, pending);
  }
  return children_[root_link];
}

void PathTrie::add_node(const Subtree& subtree, std::vector<Subtree>& pending) {
  std::span<const Entry> rest = subtree.entries;
  const std::string_view first = std::string_view(rest.front().literal).substr(subtree.depth, 8);
  const std::string_view last = std::string_view(rest.back().literal).substr(subtree.depth, 8);

  Node node;
  while (node.size < first.size() && first[node.size] == last[node.size]) ++node.size;
  node.label = leading_word(rest.front().literal.c_str() + subtree.depth, node.size);
  node.mask = node.size == 0 ? 0 : ~0ULL >> (64 - node.size * 8);

  const size_t depth = subtree.depth + node.size;
  node.values = node.prefix_end = values_.size();
  for (; !rest.empty() && rest.front().literal.size() == depth; rest = rest.subspan(1)) {
    values_.push_back(rest.front().value);
    if (rest.front().is_prefix) ++node.prefix_end;
  }
  node.exact_end = values_.size();

  const auto next_byte = [&](const Entry& entry) {
    return static_cast<uint8_t>(entry.literal[depth]);
  };
  if (!rest.empty()) {
    node.first_byte = next_byte(rest.front());
    node.branches = next_byte(rest.back()) - node.first_byte + 1;
    node.children = children_.size();
    children_.resize(children_.size() + node.branches);
  }
  while (!rest.empty()) {
    const uint8_t byte = next_byte(rest.front());
    size_t count = 1;
    while (count < rest.size() && next_byte(rest[count]) == byte) ++count;
    pending.push_back({rest.first(count), depth, size_t{node.children} + byte - node.first_byte});
    rest = rest.subspan(count);
  }
  children_[subtree.link] = nodes_.size();
  nodes_.push_back(node);
}

}  // namespace headgate::policy
