#include "clause_index.hpp"

#include <algorithm>
#include <bit>
#include <map>

namespace headgate::policy {
namespace {

/// A clause with more pairs of a host and a path than this is indexed by host alone.
constexpr size_t max_indexed_pairs = 4096;

/// The literal part of a pattern, by which it is found.
struct Anchor {
  std::string literal;
  bool is_partial = true;  // A prefix of the path, or a suffix of the host.
  bool is_enough = true;   // Whatever has the literal matches the pattern.
};

Anchor path_anchor(const std::string& pattern) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) return {pattern, false, true};
  return {pattern.substr(0, star), true, star + 1 == pattern.size()};
}

Anchor host_anchor(const std::string& pattern) {
  const size_t star = pattern.rfind('*');
  if (star == std::string::npos) return {pattern, false, true};
  const size_t dot = std::min(pattern.find('.', star), pattern.size());
  return {pattern.substr(dot), true, star == 0 && dot == 1};
}

std::vector<Anchor> anchors_of(const std::vector<std::string>& patterns,
                               Anchor (*anchor)(const std::string&)) {
  if (patterns.empty()) return {Anchor{}};
  std::vector<Anchor> anchors(patterns.size());
  std::transform(patterns.begin(), patterns.end(), anchors.begin(), anchor);
  // One candidate checks all of a clause's patterns, so each literal needs only one.
  const auto order = [](const Anchor& a) {
    return std::tuple(a.literal, a.is_partial, a.is_enough);
  };
  std::sort(anchors.begin(), anchors.end(), [&](auto& a, auto& b) { return order(a) < order(b); });
  anchors.erase(std::unique(anchors.begin(), anchors.end(),
                            [&](auto& a, auto& b) { return order(a) == order(b); }),
                anchors.end());
  return anchors;
}

}  // namespace

ClauseIndex::ClauseIndex(std::span<const Source> sources, const base::Hasher& hasher,
                         RegexCollector& regexes)
    : hasher_(hasher) {
  std::map<std::pair<std::string, bool>, std::vector<PathTrie::Entry>> by_host;
  for (const Source& source : sources) {
    const config::Match& match = *source.match;
    const uint32_t group = match.path_regex.empty() ? 0 : regexes.groups++;
    for (const auto& text : match.path_regex)
      regexes.patterns.push_back({text, source.place, group});

    const uint32_t clause = clauses_.size() << 8;
    const Clause::Fields fields = clauses_.emplace_back(match, group).fields();
    if ((fields & (Clause::host | Clause::path | Clause::regex)) == Clause::regex) {
      by_regex_[group] = clause | (fields & ~Clause::regex);
      continue;
    }
    const std::vector<Anchor> hosts = anchors_of(match.host, host_anchor);
    std::vector<Anchor> paths = anchors_of(match.path, path_anchor);
    if (hosts.size() > 1 && hosts.size() * paths.size() > max_indexed_pairs) {
      paths = {Anchor{.is_enough = false}};
    }
    for (const Anchor& host : hosts) {
      for (const Anchor& path : paths) {
        const unsigned known =
            (host.is_enough ? Clause::host : 0) | (path.is_enough ? Clause::path : 0);
        by_host[{host.literal, host.is_partial}].push_back(
            {path.literal, path.is_partial, clause | (fields & ~known)});
      }
    }
  }

  if (auto any = by_host.extract({"", true})) any_host_ = paths_.add(std::move(any.mapped()));
  if (!by_host.empty()) hosts_.resize(std::bit_ceil(by_host.size() * 4));
  for (auto& [host, entries] : by_host) {
    add_host(host.first, host.second ? host_suffix : whole_host, paths_.add(std::move(entries)));
  }
}

void ClauseIndex::add_host(std::string_view name, HostKind kind, uint32_t root) {
  const uint64_t hash = hasher_.text(name, kind);
  size_t at = base::reduce(hash, hosts_.size());
  while (hosts_[at].root != 0) at = (at + 1) % hosts_.size();
  hosts_[at] = {hash, root};

  const auto size = std::lower_bound(suffix_sizes_.begin(), suffix_sizes_.end(), name.size());
  if (kind == host_suffix && (size == suffix_sizes_.end() || *size != name.size())) {
    suffix_sizes_.insert(size, name.size());
  }
}

[[gnu::noinline, gnu::flatten]] uint32_t ClauseIndex::find_sole_by_host(
    std::string_view host, std::string_view path) const {
  uint32_t sole = PathTrie::none;
  for_each_root(host,
                [&](uint32_t root) { sole = PathTrie::join(sole, paths_.find_sole(root, path)); });
  return sole;
}

bool ClauseIndex::any_holds(const Subject& subject) const {
  bool found = false;
  find(subject, [&](uint32_t) { found = true; });
  return found;
}

}  // namespace headgate::policy
