#include "path_index.hpp"

#include <algorithm>
#include <bit>

namespace headgate::policy {

PathIndex::PathIndex(Entries entries, const base::Hasher& hasher) : hasher_(&hasher) {
  if (auto any = entries.extract({"", true})) any_host_ = paths_.add(std::move(any.mapped()));
  has_hosts_ = !entries.empty();
  if (has_hosts_) hosts_.resize(std::bit_ceil(entries.size() * 4));
  for (auto& [host, paths] : entries) {
    add_host(host.first, host.second ? host_suffix : whole_host, paths_.add(std::move(paths)));
  }
}

void PathIndex::add_host(std::string_view name, HostKind kind, uint32_t root) {
  const uint64_t hash = hasher_->text(name, kind);
  size_t at = base::reduce(hash, hosts_.size());
  while (hosts_[at].root != 0) at = (at + 1) % hosts_.size();
  hosts_[at] = {hash, root};

  const auto size = std::lower_bound(suffix_sizes_.begin(), suffix_sizes_.end(), name.size());
  if (kind == host_suffix && (size == suffix_sizes_.end() || *size != name.size())) {
    suffix_sizes_.insert(size, name.size());
  }
}

[[gnu::noinline]] uint32_t PathIndex::root_of(std::string_view name, HostKind kind) const {
  const uint64_t hash = hasher_->text(name, kind);
  size_t at = base::reduce(hash, hosts_.size());
  while (hosts_[at].root != 0 && hosts_[at].hash != hash) at = (at + 1) & (hosts_.size() - 1);
  return hosts_[at].root;
}

}  // namespace headgate::policy
