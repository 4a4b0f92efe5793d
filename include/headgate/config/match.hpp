#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"

// Which traffic a rule applies to, and what it counts by.
namespace headgate::config {

/// Every field that is not empty must hold. Within a field, any one value will do.
struct Match {
  struct Header {
    std::string name;  ///< Lower case.
    std::vector<std::string> values;
  };
  std::vector<std::string> host;  ///< Lower case; * is any run of characters.
  std::vector<std::string> method;
  std::vector<std::string> path;
  std::vector<std::string> path_regex;
  std::vector<Header> header;
  std::vector<base::Prefix> client;
  std::vector<uint16_t> port;
};

/// One entry of a `match` that is written as a list. It holds where `match` does and no `except`.
struct Alternative {
  Match match;
  std::vector<Match> except;
};

struct KeyPart {
  enum class Kind : uint8_t { ip, header, bearer, cookie, query, host, path, method, ja4, all };
  Kind kind = Kind::ip;
  std::string name;  ///< Of the header (lower case), cookie or query parameter.
  uint8_t v4_bits = 32;
  uint8_t v6_bits = 64;
  bool operator==(const KeyPart&) const = default;
};

}  // namespace headgate::config
