#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "directive.hpp"
#include "headgate/import/nginx.hpp"

namespace headgate::import {

/// What became of each directive that bears on limits. All are entered before any is translated,
/// so that one which nothing handles comes out as not supported.
class Grades {
 public:
  explicit Grades(const Directive& root);

  /// A directive that is only carried is exact. One with a caveat too is approximate.
  void carried(const Directive& directive, const std::string& rule = {});
  void caveat(const Directive& directive, const std::string& text);
  /// Exact, although no rule comes of it.
  void idle(const Directive& directive, const std::string& why);

  /// Appends comment lines to `imported.yaml`, and counts the grades.
  void report(Imported& imported) const;

 private:
  struct Entry {
    std::string place;
    std::string text;
    bool is_listed = true;  // An `error_page` is listed only if it is for refusals.
    bool carried = false;
    std::string why_idle;
    std::set<std::string> rules;
    std::set<std::string> caveats;
  };

  Entry& entry_of(const Directive& directive);
  void enter(const Directive& parent, std::map<std::string, size_t>& known);

  std::vector<Entry> entries_;
  std::map<const Directive*, size_t> index_;  // A file that is included twice has one entry.
};

}  // namespace headgate::import
