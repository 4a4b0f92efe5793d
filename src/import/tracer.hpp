#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "coverage.hpp"
#include "path_map.hpp"

namespace headgate::import {

/// Follows every request at once through one server, as nginx's phases would take it, up to the
/// first location where a limit of one module counts it. nginx limits a request only once.
class Tracer {
 public:
  Tracer(const Site& site, const ServerBlock& server, Zones& zones, SetAlgebra& sets)
      : site_(site), server_(server), zones_(zones), sets_(sets), paths_(server, sets) {}

  Coverage trace();

 private:
  /// What has happened to a request so far.
  struct Visit {
    std::optional<std::string> path;     // None: as the client sent it.
    const Directive* mover = nullptr;    // What last changed the path, the query or the method.
    const Directive* guessed = nullptr;  // What gave it a path of which `path` is only an example.
    const Directive* error_pages = nullptr;  // An `if` that has its own.
    size_t known_bytes = 0;                  // How much of that example is certain.
    bool is_internal = false;
    bool after_error = false;
    size_t depth = 0;
    std::vector<Assignment> assignments;
    std::set<const ZoneKey*> empty_keys;
    std::set<std::pair<size_t, std::optional<std::string>>> trail;  // Locations, with the path.
  };
  using Steps = std::vector<const Directive*>;
  /// In place of a location, for the directives that run before one is chosen.
  static constexpr size_t whole_server = SIZE_MAX;

  // tracer.cpp: the phases up to the limits.
  Coverage start(const Visit& visit);
  Coverage run(std::span<const Directive* const> steps, Visit visit, size_t place, bool rewritten);
  Coverage rewrite(std::span<const Directive* const> steps, Visit visit, size_t place);
  Coverage finish(const Visit& visit, size_t place, bool rewritten);
  Condition condition_of(const Directive& step, const Visit& visit);
  Coverage dispatch(const Visit& visit);
  Coverage enter(size_t index, Visit visit);
  Coverage limit(size_t index, Visit visit, bool tries_files);
  void note_move(const Visit& visit, const std::set<std::string>& variables, Caveats& caveats);
  void doubt(const Coverage& coverage, const std::string& why);
  void doubt_all(const std::string& why);
  void grade_hidden_locations();

  // redirects.cpp: the ways on from a location that has not counted the request.
  static void move(Visit& visit, const Directive& mover, const std::string& target);
  Coverage redirect(const Directive& mover, const std::string& target, Visit visit);
  Coverage answer(uint64_t status, size_t place, Visit visit);
  Coverage serve(size_t index, const Visit& visit, bool tries_files);
  Coverage by_index(size_t index, const Visit& visit);
  Coverage by_error(size_t index, const Visit& visit);
  void doubt_index(const Directive& mover, const std::string& name, const Coverage& counted,
                   const Visit& visit);
  const std::vector<std::string>& folders_in(size_t index);

  const Site& site_;
  const ServerBlock& server_;
  Zones& zones_;
  SetAlgebra& sets_;
  PathMap paths_;
  bool follows_ = true;  // False once following has proved too much work.
  std::set<size_t> entered_;
  std::set<std::string> doubts_;
  std::set<std::string> doubted_indexes_;
  std::map<size_t, std::vector<std::string>> folders_;
};

/// The `error_page` of this block for a status, or null.
const Directive* find_error_page(const Directive* block, uint64_t status);

}  // namespace headgate::import
