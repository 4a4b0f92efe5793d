#pragma once

#include <sys/socket.h>

#include <future>
#include <string>
#include <vector>

#include "headgate/config/config.hpp"

namespace headgate::redis {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = 0;
};

struct Resolved {
  std::vector<SocketAddress> addresses;
  std::string error;  ///< If there are none.
};

/// With port zero, the host is the path of a unix socket.
std::string describe(const config::Endpoint& endpoint);

/// Never blocks. An address or a path is ready at once; a name is looked up on another thread.
std::future<Resolved> resolve(const config::Endpoint& endpoint);

}  // namespace headgate::redis
