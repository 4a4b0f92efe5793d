#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/config/redis.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace headgate::redis {

/// The client's side of one TLS connection. It only transforms bytes: the caller has the socket.
class TlsSession {
 public:
  /// The server's certificate must be valid for `name`, a host name or an address.
  TlsSession(ssl_ctx_st& context, std::string name);

  [[nodiscard]] bool established() const;

  /// Takes bytes from the socket, goes on with the handshake, and appends what it can decrypt.
  /// Returns the reason if the session has failed.
  std::optional<std::string> decrypt(std::string_view received, std::string& plain);
  /// Once it is established.
  void encrypt(std::string_view plain);
  /// Appends what is to be written to the socket.
  void take_output(std::string& out);

 private:
  [[nodiscard]] std::string describe_failure() const;

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  std::string name_;
};

/// The trusted CAs and this host's certificate. A file that has changed is read again for the next
/// connection, so a renewed certificate needs no reload.
class TlsContext {
 public:
  explicit TlsContext(config::Redis::Tls settings);

  /// Throws base::Failure if a file cannot be used.
  TlsSession start_session(const std::string& host);

 private:
  void load();

  config::Redis::Tls settings_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
  std::array<std::filesystem::file_time_type, 3> loaded_versions_;
};

}  // namespace headgate::redis
