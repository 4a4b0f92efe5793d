#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "glob.hpp"
#include "headgate/base/address.hpp"
#include "headgate/config/match.hpp"
#include "headgate/http/sent_values.hpp"
#include "regex_set.hpp"
#include "subject.hpp"

namespace headgate::policy {

/// Where backends could read a request in several ways, a match holds if it does for any of them,
/// and an exception only if it does for all. So no spelling gets round a rule.
enum class ClauseRole : uint8_t { match, exception };

/// The patterns that a route's path stands for, among a request's folded paths.
std::vector<std::string> folded_patterns(std::string_view route_path);

/// One `match` or `except` mapping.
class Clause {
 public:
  using Fields = uint16_t;
  enum Field : Fields {
    host = 1,
    path = 2,
    path_regex = 4,
    route = 8,
    method = 16,
    client = 32,
    port = 64,
    rest = 128,
    route_method = 256,  ///< In place of `route`, where all have one method and a path matches.
  };
  static constexpr unsigned field_bits = 9;

  /// `place` is for messages.
  Clause(const config::Match& match, ClauseRole role, RegexSet& regexes, const std::string& place);

  /// Those that the mapping has.
  [[nodiscard]] Fields fields() const { return fields_; }
  /// What is left of `route` to check once one of its paths is known to match.
  [[nodiscard]] Fields route_beyond_path() const;
  [[nodiscard]] RegexGroup path_regexes() const { return path_regexes_; }

  [[nodiscard]] bool holds(const Subject& subject, Fields to_check) const;

 private:
  /// The routes with one method.
  struct Routes {
    std::string method;
    std::vector<Glob> paths;
  };
  struct ValueGlobs {
    http::ValueName name;
    std::vector<Glob> globs;
  };
  struct ValueRegexes {
    http::ValueName name;
    RegexGroup group;
  };

  void add_route(const config::Match::Route& wanted);
  [[nodiscard]] bool holds(const Subject& subject, const Routes& routes) const;
  [[nodiscard]] bool holds(const Subject& subject, const ValueGlobs& wanted) const;
  [[nodiscard]] bool holds(const Subject& subject, const ValueRegexes& wanted) const;
  [[nodiscard]] bool rest_holds(const Subject& subject) const;

  Fields fields_ = 0;
  ClauseRole role_;
  std::vector<std::string> methods_;
  std::vector<uint16_t> ports_;
  std::vector<Glob> hosts_;
  std::vector<Glob> paths_;
  std::vector<Routes> routes_;
  base::PrefixSet clients_;
  RegexGroup path_regexes_;

  // The rest.
  std::vector<ValueGlobs> value_globs_;
  std::vector<ValueRegexes> value_regexes_;
  std::optional<RegexGroup> host_regexes_;
  std::optional<RegexGroup> target_regexes_;
  std::vector<Clause> also_;
};

}  // namespace headgate::policy
