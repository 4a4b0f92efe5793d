#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "request_set.hpp"
#include "site.hpp"

namespace headgate::import {

/// Which of a server's locations takes which paths.
///
/// Its prefix and exact locations cut all paths into a tree of cells. Within one cell nginx's
/// choice is a plain list: some regular expressions in turn, then one location for the rest.
class PathMap {
 public:
  PathMap(const ServerBlock& server, SetAlgebra& sets);

  /// The paths that end up in one of `chosen`, which index the server's locations.
  [[nodiscard]] RequestSet requests(const std::set<size_t>& chosen, Caveats& caveats) const;

  /// The location that takes this path, or has this "@name". 0 if none does.
  [[nodiscard]] size_t find(const std::string& path) const;

  /// Whether one location takes every path that starts so.
  [[nodiscard]] bool is_settled_by(const std::string& start) const;

  /// False for a location that others leave no path.
  [[nodiscard]] bool takes_some(size_t location) const {
    return fallbacks_.contains(location) ||
           server_.locations[location].kind == Location::Kind::regex ||
           !obstacles_[location].empty();
  }

  /// Why no `match` can single out this location, or nothing.
  [[nodiscard]] const std::string& obstacle(size_t location) const { return obstacles_[location]; }

 private:
  struct Cell {
    std::string text;
    bool is_exact = false;
    std::vector<size_t> locations;  // Those with this very text, at any depth.
    size_t parent = 0;
    std::vector<size_t> children;
    std::vector<size_t> regexes;
    size_t fallback = 0;
  };
  /// One regular expression, or none, and those that must not match.
  using Choice = std::pair<std::string, std::vector<std::string>>;

  [[nodiscard]] const Cell& longest_prefix_of(const std::string& path) const;
  void cut_into_cells();
  void resolve(size_t cell);
  [[nodiscard]] std::vector<Choice> choices(const Cell& cell, const std::set<size_t>& chosen,
                                            Caveats& caveats) const;
  [[nodiscard]] RequestSet outer_requests(const std::set<size_t>& chosen, Caveats& caveats) const;
  [[nodiscard]] RequestSet within_regex(size_t location, const std::set<size_t>& chosen) const;
  void collect_holes(size_t cell, const std::set<size_t>& cells,
                     std::vector<std::string>& holes) const;

  const ServerBlock& server_;
  SetAlgebra& sets_;
  Budget& budget_;
  std::map<std::string, size_t> named_;
  std::map<std::pair<std::string, bool>, size_t> cell_of_;  // By text, and whether it is exact.
  std::vector<std::string> obstacles_;
  std::map<size_t, std::vector<size_t>> regexes_in_;
  std::set<size_t> fallbacks_;
  std::vector<Cell> cells_;  // The first is every path.
};

}  // namespace headgate::import
