#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "coverage.hpp"
#include "grades.hpp"
#include "path_map.hpp"

namespace headgate::import {

struct ErrorReply {
  uint64_t status = 429;
  std::optional<std::string> body;
  std::string content_type;
  friend auto operator<=>(const ErrorReply&, const ErrorReply&) = default;
};

/// What nginx answers to the requests that it refuses. Headgate has one answer for all rules.
class ErrorReplies {
 public:
  ErrorReplies(Includes includes, Grades& grades, SetAlgebra& sets)
      : reads_disk_(includes == Includes::from_disk), grades_(grades), sets_(sets) {}

  void add(const ServerBlock& server, const Checkpoint& checkpoint, const LimitSettings& settings);
  /// The answer that most limits give. Grades the statuses and error pages.
  ErrorReply choose();

 private:
  struct User {
    const Directive* limit = nullptr;
    const Directive* status = nullptr;
    const Directive* page = nullptr;
    friend auto operator<=>(const User&, const User&) = default;
  };

  ErrorReply read_page(const ServerBlock& server, const Directive& page, uint64_t status);
  void read_file(const Location& location, const std::string& path, ErrorReply& refusal) const;

  bool reads_disk_;
  Grades& grades_;
  SetAlgebra& sets_;
  std::map<const ServerBlock*, PathMap> paths_;
  std::map<std::tuple<const ServerBlock*, const Directive*, uint64_t>, ErrorReply> pages_;
  std::map<ErrorReply, std::set<User>> users_;
};

}  // namespace headgate::import
