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
class Ledger {
 public:
  explicit Ledger(const Directive& root);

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
    bool carried = false;
    std::string why_idle;
    std::set<std::string> rules;
    std::set<std::string> caveats;
  };

  void enter(const Directive& parent, std::map<std::string, size_t>& known);

  std::vector<Entry> entries_;
  std::map<const Directive*, size_t> index_;  // A file that is included twice has one entry.
};

/// Matching up servers and locations can be quadratic. This turns a long wait into a refusal.
class Budget {
 public:
  void spend(size_t steps, const Directive& at) {
    spent_ += steps;
    if (spent_ > max_steps) {
      at.fail(
          "over the limit of 20,000,000 steps to combine servers and locations; import in parts");
    }
  }

 private:
  static constexpr size_t max_steps = 20'000'000;
  size_t spent_ = 0;
};

}  // namespace headgate::import
