#pragma once

#include <compare>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "comparer.hpp"
#include "site.hpp"
#include "text.hpp"

namespace headgate::import {

/// A `set` that a request has come past.
struct Assignment {
  const Directive* set = nullptr;
  const Directive* guard = nullptr;  ///< The `if` around it.
  size_t before_guard = 0;           ///< How many assignments precede that `if`.
  friend auto operator<=>(const Assignment&, const Assignment&) = default;
};

using Assignments = std::span<const Assignment>;

/// Works out what `map`, `geo`, `set` and `if` give for every request at once.
/// Throws Untranslatable.
class VariableResolver {
 public:
  VariableResolver(const Site& site, const ServerBlock& server, SetAlgebra& sets)
      : site_(site), server_(server), sets_(sets), comparer_(site, sets, caveats_) {}

  /// The values hold no variables but nginx's own.
  Cases evaluate(const Text& text, Assignments past);
  /// The requests that enter an `if`.
  RequestSet entering(const Directive& block, Assignments past);

  Comparer& comparer() { return comparer_; }
  [[nodiscard]] const Caveats& caveats() const { return caveats_; }
  /// Those of nginx's own variables that were met.
  [[nodiscard]] const std::set<std::string>& read() const { return read_; }
  /// Whether the result may be another in another server, or after another `set`.
  [[nodiscard]] bool depends_on_place() const { return depends_on_place_; }

 private:
  /// Entries of a map that give one result.
  struct MapRow {
    Syntax syntax = Syntax::word;
    std::vector<std::string> patterns;
    std::string result;
  };

  static std::vector<MapRow> rows_of(const Directive& map, std::string& otherwise,
                                     Caveats& caveats);

  Cases variable(const std::string& name, Assignments past);
  Text assigned_text(const Assignment& assignment);
  Cases assigned(const std::string& name, Assignments past);
  Cases by_port(const std::string& name);
  Cases from_map(const Directive& map, Assignments past);
  Cases from_geo(const Directive& geo, Assignments past);
  Text with_captures(const MapRow& row, const Text& source);
  void add(Cases& cases, const RequestSet& when, const Cases& more);

  const Site& site_;
  const ServerBlock& server_;
  SetAlgebra& sets_;
  Caveats caveats_;
  Comparer comparer_;
  std::set<std::string> read_;
  bool depends_on_place_ = false;
  size_t depth_ = 0;
};

}  // namespace headgate::import
