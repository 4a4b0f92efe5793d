#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/descriptor.hpp"
#include "headgate/config/config.hpp"

namespace headgate::control {

/// A listening socket that does not block. The constructors throw base::Failure.
class Listener {
 public:
  /// A unix socket that only its owner and group can open, at any moment. Makes missing folders and
  /// replaces a socket that nobody listens on, but no live one and no other kind of file.
  /// `setting` is for messages. Without a `group`, it is the process's.
  explicit Listener(const std::string& path, std::string_view setting = "control_socket",
                    const std::optional<std::string>& group = {});
  Listener(const config::Endpoint& endpoint, std::string_view setting);
  /// Removes the unix socket's file, unless another has taken its place.
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  [[nodiscard]] int get() const { return socket_.get(); }

 private:
  base::Descriptor socket_;
  std::string path_;
  ino_t inode_ = 0;
};

}  // namespace headgate::control
