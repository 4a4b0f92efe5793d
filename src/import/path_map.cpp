#include "path_map.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/pattern.hpp"
#include "match_yaml.hpp"

namespace headgate::import {
namespace {

std::string static_obstacle(const Location& location) {
  const bool is_exact = location.kind == Location::Kind::exact;
  if (location.text.find('*') != std::string::npos) {
    return "a * in this location is a plain character to nginx, but a wildcard to Headgate";
  }
  try {
    const std::string normal =
        config::normalise_path_pattern(path_spelling(location.text) + (is_exact ? "" : "*"));
    if (normal == location.text + (is_exact ? "" : "*")) return {};
  } catch (const base::BadInput& error) {
    return std::string("no request has this location's path: ") + error.what();
  }
  return "no request has this location's path once dots and repeated slashes are resolved";
}

std::string own_obstacle(const Location& location, const Location& parent) {
  if (location.kind == Location::Kind::named) return "no path leads to a named location";
  if (location.kind != Location::Kind::regex) {
    return parent.kind == Location::Kind::regex
               ? "inside a regex location, only another regex location can be singled out"
               : static_obstacle(location);
  }
  const auto fault = regex_obstacle(location.text);
  return fault ? "the location's regex does not run in linear time: " + *fault : "";
}

Test paths(std::vector<std::string> patterns, Syntax syntax = Syntax::literal) {
  return {Field::path, "", syntax, std::move(patterns)};
}

}  // namespace

PathMap::PathMap(const ServerBlock& server, SetAlgebra& sets)
    : server_(server), sets_(sets), budget_(sets.budget()), obstacles_(1) {
  for (size_t i = 1; i < server.locations.size(); ++i) {
    const Location& location = server.locations[i];
    std::string inherited = obstacles_[location.parent];
    obstacles_.push_back(
        inherited.empty() ? own_obstacle(location, server.locations[location.parent]) : inherited);
    if (location.kind == Location::Kind::regex) regexes_in_[location.parent].push_back(i);
    if (location.kind == Location::Kind::named) named_.emplace(location.text, i);
  }
  cut_into_cells();
  for (size_t cell = 0; cell < cells_.size(); ++cell) {
    resolve(cell);
    fallbacks_.insert(cells_[cell].fallback);
  }
}

void PathMap::cut_into_cells() {
  std::map<std::pair<std::string, bool>, std::vector<size_t>> sorted{{{"/", false}, {}}};
  for (size_t i = 1; i < server_.locations.size(); ++i) {
    const Location& location = server_.locations[i];
    if (location.kind == Location::Kind::regex || !obstacles_[i].empty()) continue;
    sorted[{location.text.empty() ? "/" : location.text, location.kind == Location::Kind::exact}]
        .push_back(i);
  }
  // In sorted order a cell's parent is the previous cell or one of that cell's ancestors.
  for (auto& [key, locations] : sorted) {
    Cell cell{key.first, key.second, std::move(locations)};
    if (!cells_.empty()) {
      size_t parent = cells_.size() - 1;
      while (cells_[parent].is_exact || !cell.text.starts_with(cells_[parent].text))
        parent = cells_[parent].parent;
      cell.parent = parent;
      cells_[parent].children.push_back(cells_.size());
    }
    cell_of_[key] = cells_.size();
    cells_.push_back(std::move(cell));
  }
}

/// As ngx_http_core_find_location: at each depth an exact location ends the search, or else the
/// longest prefix is entered. Regular expressions are then tried from the innermost depth outwards,
/// but for a depth whose prefix has ^~.
void PathMap::resolve(size_t cell) {
  std::vector<size_t> longest_first;
  for (size_t at = cell;; at = cells_[at].parent) {
    longest_first.insert(longest_first.end(), cells_[at].locations.begin(),
                         cells_[at].locations.end());
    if (at == 0) break;
  }
  std::vector<size_t>& regexes = cells_[cell].regexes;
  for (size_t& level = cells_[cell].fallback;;) {
    const auto inner = std::ranges::find(longest_first, level,
                                         [&](size_t i) { return server_.locations[i].parent; });
    const Location* next = inner == longest_first.end() ? nullptr : &server_.locations[*inner];
    if (next != nullptr && next->kind == Location::Kind::exact) {
      regexes.clear();
      level = *inner;
      return;
    }
    if (const auto own = regexes_in_.find(level);
        own != regexes_in_.end() && (next == nullptr || !next->stops_regexes)) {
      regexes.insert(regexes.begin(), own->second.begin(), own->second.end());
    }
    budget_.spend(longest_first.size() + regexes.size());
    if (next == nullptr) return;
    level = *inner;
  }
}

const PathMap::Cell& PathMap::longest_prefix_of(const std::string& path) const {
  budget_.spend(path.size());
  for (size_t size = path.size(); size > 0; --size) {
    const auto found = cell_of_.find({path.substr(0, size), false});
    if (found != cell_of_.end()) return cells_[found->second];
  }
  return cells_.front();
}

bool PathMap::is_settled_by(const std::string& start) const {
  const auto inner = cell_of_.upper_bound({start, false});
  if (inner != cell_of_.end() && inner->first.first.starts_with(start)) return false;
  return std::ranges::all_of(longest_prefix_of(start).regexes, [&](size_t i) {
    return sets_.regex(server_.locations[i].text).starting_with(start) == Regex::Matches::none;
  });
}

size_t PathMap::find(const std::string& path) const {
  if (path.starts_with('@')) return named_.contains(path) ? named_.at(path) : 0;
  const auto exact = cell_of_.find({path, true});
  const Cell& cell = exact == cell_of_.end() ? longest_prefix_of(path) : cells_[exact->second];
  size_t found = cell.fallback;
  for (const std::vector<size_t>* candidates = &cell.regexes;;) {
    const auto regex = std::ranges::find_if(
        *candidates, [&](size_t i) { return sets_.regex(server_.locations[i].text).finds(path); });
    if (regex == candidates->end()) return found;
    found = *regex;
    if (!regexes_in_.contains(found)) return found;
    candidates = &regexes_in_.at(found);
  }
}

std::vector<PathMap::Choice> PathMap::choices(const Cell& cell, const std::set<size_t>& chosen,
                                              Caveats& caveats) const {
  const bool takes_rest = chosen.contains(cell.fallback);
  const auto is_chosen = [&](size_t location) { return chosen.contains(location); };
  // The last regular expressions decide nothing if they agree with the fallback.
  size_t deciding = cell.regexes.size();
  while (deciding > 0 && is_chosen(cell.regexes[deciding - 1]) == takes_rest) --deciding;
  budget_.spend(1 + cell.regexes.size());

  std::vector<Choice> found;
  std::vector<std::string> rivals;
  for (size_t i = 0; i < deciding; ++i) {
    const size_t index = cell.regexes[i];
    const Location& location = server_.locations[index];
    if (!obstacles_[index].empty()) {
      caveats.insert(fmt::format("ignores the location at {}: {}", location.directive->place(),
                                 obstacles_[index]));
    } else if (is_chosen(index)) {
      budget_.spend(rivals.size());
      found.emplace_back(base::printable(location.text), rivals);
    } else {
      rivals.push_back(base::printable(location.text));
    }
  }
  if (takes_rest) found.emplace_back("", std::move(rivals));
  return found;
}

void PathMap::collect_holes(size_t cell, const std::set<size_t>& cells,
                            std::vector<std::string>& holes) const {
  budget_.spend(cells_[cell].children.size());
  for (const size_t child : cells_[cell].children) {
    if (cells.contains(child)) {
      collect_holes(child, cells, holes);
    } else {
      holes.push_back(cells_[child].text + (cells_[child].is_exact ? "" : "*"));
    }
  }
}

RequestSet PathMap::requests(const std::set<size_t>& chosen, Caveats& caveats) const {
  budget_.spend(server_.locations.size());
  const auto is_regex = [&](size_t i) {
    return server_.locations[i].kind == Location::Kind::regex;
  };
  std::set<size_t> whole = chosen;
  RequestSet parts;
  for (size_t i = 1; i < server_.locations.size(); ++i) {
    const size_t parent = server_.locations[i].parent;
    if (is_regex(parent)) {
      if (!obstacles_[i].empty() && chosen.contains(parent) && !chosen.contains(i)) {
        caveats.insert(fmt::format("also covers the location at {}: {}",
                                   server_.locations[i].directive->place(), obstacles_[i]));
      }
    } else if (is_regex(i) && regexes_in_.contains(i)) {
      const RequestSet inner = within_regex(i, chosen);
      if (is_every_request(inner)) {
        whole.insert(i);
        continue;
      }
      whole.erase(i);
      if (!inner.empty())
        parts = sets_.either(std::move(parts), sets_.both(outer_requests({i}, caveats), inner));
    }
  }
  return sets_.either(outer_requests(whole, caveats), parts);
}

/// Of the paths that a regex location takes, those that end up in one of `chosen`.
RequestSet PathMap::within_regex(size_t location, const std::set<size_t>& chosen) const {
  RequestSet found = chosen.contains(location) ? every_request() : RequestSet();
  if (!regexes_in_.contains(location)) return found;
  const std::vector<size_t>& nested = regexes_in_.at(location);
  for (auto inner = nested.rbegin(); inner != nested.rend(); ++inner) {
    if (!obstacles_[*inner].empty()) continue;
    const RequestSet own = within_regex(*inner, chosen);
    if (own == found) continue;
    const RequestSet matching =
        passing(paths({base::printable(server_.locations[*inner].text)}, Syntax::regex));
    found = sets_.either(sets_.both(matching, own), sets_.minus(std::move(found), matching));
  }
  return found;
}

/// As requests(), if no regex location had others inside it.
RequestSet PathMap::outer_requests(const std::set<size_t>& chosen, Caveats& caveats) const {
  std::map<Choice, std::set<size_t>> cells_by_choice;
  for (size_t cell = 0; cell < cells_.size(); ++cell) {
    for (Choice& choice : choices(cells_[cell], chosen, caveats))
      cells_by_choice[std::move(choice)].insert(cell);
  }
  // Terms that differ only in their paths become one, and then those that differ in their regex.
  std::map<Term, std::vector<std::string>> regexes_by_term;
  for (const auto& [choice, cells] : cells_by_choice) {
    std::map<std::vector<std::string>, std::vector<std::string>> paths_by_holes;
    for (const size_t cell : cells) {
      if (cell != 0 && cells.contains(cells_[cell].parent)) continue;
      std::vector<std::string> holes;
      collect_holes(cell, cells, holes);
      paths_by_holes[holes].push_back(cells_[cell].text + (cells_[cell].is_exact ? "" : "*"));
    }
    for (const auto& [holes, own] : paths_by_holes) {
      budget_.spend(holes.size() + own.size() + choice.second.size());
      Term term;
      if (own.front() != "/*") term.require(paths(own));
      term.exclude(paths(holes)).exclude(paths(choice.second, Syntax::regex));
      regexes_by_term[term].push_back(choice.first);
    }
  }
  RequestSet found;
  for (const auto& [term, regexes] : regexes_by_term) {
    found.push_back(term);
    if (!regexes.front().empty()) found.back().require(paths(regexes, Syntax::regex));
  }
  return found;
}

}  // namespace headgate::import
