#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"

// Which traffic a rule applies to, and what it counts by.
namespace headgate::config {

/// Every field that is not empty must hold. Within a field, any one value will do.
struct Match {
  /// A header, cookie or query parameter. An empty value also matches one that is absent.
  struct Named {
    std::string name;  ///< A header's is in lower case.
    std::vector<std::string> values;
    bool operator==(const Named&) const = default;
  };
  using Header = Named;
  struct Route {
    std::string method;  ///< Empty: any.
    std::string path;
    bool operator==(const Route&) const = default;
  };

  std::vector<std::string> host;  ///< Lower case; * is any run of characters.
  std::vector<std::string> method;
  std::vector<std::string> path;
  std::vector<std::string> path_regex;
  std::vector<Named> header;
  std::vector<base::Prefix> client;
  std::vector<uint16_t> port;
  std::vector<Route> route;
  std::vector<Named> query;
  std::vector<Named> cookie;
  std::vector<Named> header_regex;
  std::vector<Named> query_regex;
  std::vector<Named> cookie_regex;
  std::vector<std::string> host_regex;
  std::vector<std::string> target_regex;
  std::vector<Match> also;  ///< Each of these must hold too.

  bool operator==(const Match&) const = default;
};

inline bool has_route(const Match& match) {
  return !match.route.empty() || std::ranges::any_of(match.also, has_route);
}

/// One entry of a `match` that is written as a list. It holds where `match` does and no `except`.
struct Alternative {
  Match match;
  std::vector<Match> except;
};

struct KeyPart {
  enum class Kind : uint8_t {
    ip,
    header,
    bearer,
    cookie,
    query,
    host,
    path,
    method,
    ja4,
    all,
    basic_user,
    jwt
  };
  Kind kind = Kind::ip;
  std::string name;  ///< Of the header (lower case), cookie, query parameter or claim.
  uint8_t v4_bits = 32;
  uint8_t v6_bits = 64;
  bool operator==(const KeyPart&) const = default;
};

}  // namespace headgate::config
