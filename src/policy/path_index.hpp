#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headgate/base/hash.hpp"
#include "path_trie.hpp"

namespace headgate::policy {

/// Finds values by a request's host and path: the host's hash leads to a trie of paths.
class PathIndex {
 public:
  /// By a host's name and whether that is only its end. An empty end stands for every host.
  using Entries = std::map<std::pair<std::string, bool>, std::vector<PathTrie::Entry>>;

  PathIndex() = default;
  /// The hasher must outlive it.
  PathIndex(Entries entries, const base::Hasher& hasher);

  [[nodiscard]] bool empty() const { return any_host_ == 0 && !has_hosts_; }

  /// The most that one find() visits.
  [[nodiscard]] size_t values() const { return paths_.values(); }

  template <class Visit>
  Visit find(const std::string_view& host, const std::string_view& path, Visit visit) const {
    const Visit after = paths_.find(any_host_, path, visit);
    return has_hosts_ ? find_by_host(host, path, after) : after;
  }

 private:
  enum HostKind : uint8_t { whole_host, host_suffix };

  struct HostSlot {
    uint64_t hash = 0;  // Keyed, so it stands for the name.
    uint32_t root = 0;
  };

  template <class Visit>
  [[gnu::noinline]] Visit find_by_host(std::string_view host, std::string_view path,
                                       Visit visit) const {
    visit = paths_.find(root_of(host, whole_host), path, visit);
    for (const size_t size : suffix_sizes_) {
      if (size > host.size()) break;
      const std::string_view suffix = host.substr(host.size() - size);
      if (suffix.front() == '.') visit = paths_.find(root_of(suffix, host_suffix), path, visit);
    }
    return visit;
  }

  [[nodiscard]] uint32_t root_of(std::string_view name, HostKind kind) const;
  void add_host(std::string_view name, HostKind kind, uint32_t root);

  uint32_t any_host_ = 0;
  bool has_hosts_ = false;
  PathTrie paths_;
  std::vector<HostSlot> hosts_;
  std::vector<size_t> suffix_sizes_;  // Ascending.
  const base::Hasher* hasher_ = nullptr;
};

}  // namespace headgate::policy
