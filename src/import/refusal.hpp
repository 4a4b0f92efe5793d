#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "ledger.hpp"
#include "outcome.hpp"
#include "path_map.hpp"

namespace headgate::import {

struct Refusal {
  uint64_t status = 429;
  std::optional<std::string> body;
  std::string content_type;
  friend auto operator<=>(const Refusal&, const Refusal&) = default;
};

/// What nginx answers to the requests that it refuses. Headgate has one answer for all rules.
class Refusals {
 public:
  Refusals(Includes includes, Ledger& ledger, SetAlgebra& sets)
      : reads_disk_(includes == Includes::from_disk), ledger_(ledger), sets_(sets) {}

  void add(const Server& server, const Checkpoint& checkpoint, const Limits& settings);
  /// The answer that most limits give. Grades the statuses and error pages.
  Refusal choose();

 private:
  struct User {
    const Directive* limit = nullptr;
    const Directive* status = nullptr;
    const Directive* page = nullptr;
    friend auto operator<=>(const User&, const User&) = default;
  };

  Refusal read_page(const Server& server, const Directive& page, uint64_t status);
  void read_file(const Location& location, const std::string& path, Refusal& refusal) const;

  bool reads_disk_;
  Ledger& ledger_;
  SetAlgebra& sets_;
  std::map<const Server*, PathMap> paths_;
  std::map<std::tuple<const Server*, const Directive*, uint64_t>, Refusal> pages_;
  std::map<Refusal, std::set<User>> users_;
};

}  // namespace headgate::import
