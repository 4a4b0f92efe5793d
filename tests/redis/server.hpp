#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>

#include "command.hpp"
#include "headgate/config/config.hpp"

namespace headgate::redis::lab {

/// Polls until the condition holds. False if it does not within 20 seconds.
bool eventually(const std::function<bool()>& condition);

/// A redis-server of our own on a free loopback port and on a unix socket, with a scratch
/// directory. It dies with this object or with the thread that started it.
class Server {
 public:
  enum class Role : uint8_t { data, cluster_node, sentinel };

  /// `directives` are lines of its configuration file; with a `tls-cert-file`, its port speaks TLS.
  /// Throws if it does not come up.
  explicit Server(const std::string& directives = "", Role role = Role::data);
  ~Server();
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  void start();
  void kill();  ///< Its data is lost.
  void freeze() const;
  void thaw() const;

  [[nodiscard]] uint16_t port() const { return port_; }
  [[nodiscard]] uint16_t bus_port() const { return bus_port_; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string socket_path() const { return directory_ / "redis.sock"; }
  [[nodiscard]] config::Redis settings() const;

  /// One command, on a connection of its own, as the default user.
  ServerReply operator()(Words words) const;
  /// The value of a field of INFO, or nothing.
  [[nodiscard]] std::string info(const std::string& field) const;
  /// The names that match a pattern.
  [[nodiscard]] Words keys(const std::string& pattern = "*") const;

 private:
  bool launch();

  std::string directives_;
  Role role_;
  std::filesystem::path directory_;
  uint16_t port_ = 0;
  uint16_t bus_port_ = 0;
  pid_t pid_ = 0;
};

}  // namespace headgate::redis::lab
