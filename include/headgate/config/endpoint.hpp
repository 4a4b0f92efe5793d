#pragma once

#include <cstdint>
#include <string>

// Where a server listens.
namespace headgate::config {

struct Endpoint {
  std::string host;
  uint16_t port = 0;
  bool operator==(const Endpoint&) const = default;
};

}  // namespace headgate::config
