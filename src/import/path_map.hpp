#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ledger.hpp"
#include "region.hpp"
#include "site.hpp"

namespace headgate::import {

/// Which of a server's locations takes which paths.
///
/// Its prefix and exact locations cut all paths into a tree of cells. Within one cell nginx's
/// choice is a plain list: some regular expressions in turn, then one location for the rest.
class PathMap {
 public:
  PathMap(const Server& server, Budget& budget);

  /// The paths that end up in one of `chosen`, which index the server's locations.
  [[nodiscard]] std::vector<Region> regions(const std::set<size_t>& chosen, Caveats& caveats) const;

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
  using Term = std::pair<std::string, std::vector<std::string>>;

  void cut_into_cells();
  void resolve(size_t cell);
  [[nodiscard]] std::vector<Term> terms(const Cell& cell, const std::set<size_t>& chosen,
                                        Caveats& caveats) const;
  void collect_holes(size_t cell, const std::set<size_t>& cells,
                     std::vector<std::string>& holes) const;

  const Server& server_;
  Budget& budget_;
  std::vector<std::string> obstacles_;
  std::map<size_t, std::vector<size_t>> regexes_in_;
  std::vector<Cell> cells_;  // The first is every path.
};

}  // namespace headgate::import
