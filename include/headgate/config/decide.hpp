#pragma once

#include <optional>
#include <string>
#include <vector>

#include "headgate/config/endpoint.hpp"

// The section `decide`: where TLS terminators and applications ask.
namespace headgate::config {

struct Decide {
  /// One of the two is set.
  struct Address {
    std::optional<Endpoint> tcp;
    std::string unix_socket;
    bool operator==(const Address&) const = default;
  };
  std::vector<Address> http;
  std::vector<Address> spoe;
  std::vector<Address> module;
  unsigned threads = 1;
  std::optional<std::string> group;  ///< Of the unix sockets. None: the process's own.
  bool operator==(const Decide&) const = default;
};

}  // namespace headgate::config
