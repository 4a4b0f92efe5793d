#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headgate/base/limit_kinds.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/endpoint.hpp"

// The section `redis`.
namespace headgate::config {

using base::Duration;
using base::OnFailure;

struct Redis {
  enum class Topology : uint8_t { single, sentinel, cluster };
  struct Tls {
    std::string ca;           ///< Empty: the system's CAs.
    std::string cert;         ///< Empty: no client certificate.
    std::string key;          ///< Set whenever `cert` is.
    std::string server_name;  ///< Empty: each server's own name or address.
    bool operator==(const Tls&) const = default;
  };

  Topology topology = Topology::single;
  std::vector<Endpoint> addresses;  ///< The server, the sentinels, or some cluster nodes.
  std::string unix_socket;          ///< In place of `addresses`.
  std::string master;               ///< The name that the sentinels know.
  std::string user;
  std::string password;
  std::string sentinel_user;
  std::string sentinel_password;
  unsigned database = 0;
  std::string prefix = "headgate";
  Duration sync = std::chrono::milliseconds(10);
  Duration timeout = std::chrono::milliseconds(250);
  OnFailure on_failure = OnFailure::local;
  std::optional<Tls> tls;
  bool operator==(const Redis&) const = default;
};

}  // namespace headgate::config
