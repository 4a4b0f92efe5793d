#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <string>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::control {

class UnixAddress {
 public:
  explicit UnixAddress(const std::string& path) {
    // An empty path would name an abstract socket, which has no permissions.
    if (path.empty() || path.front() == '\0' || path.size() >= sizeof address_.sun_path) {
      throw base::BadInput(base::printable(path) + ": a socket's path must have 1 to " +
                           std::to_string(sizeof address_.sun_path - 1) + " bytes");
    }
    path.copy(address_.sun_path, path.size());
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return sizeof address_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
};

}  // namespace headgate::control
