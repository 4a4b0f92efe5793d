#include "headgate/control/client.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <nlohmann/json.hpp>

#include "errno_text.hpp"
#include "headgate/base/descriptor.hpp"
#include "unix_address.hpp"

namespace headgate::control {
namespace {

constexpr size_t max_reply_bytes = 64 << 20;

/// One request and its reply.
class SocketCall {
 public:
  SocketCall(const std::string& path, std::chrono::seconds patience)
      : path_(path),
        timeout_{.tv_sec = patience.count()},
        socket_(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    if (!socket_) fail();
    const UnixAddress address(path);
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      ::setsockopt(socket_.get(), SOL_SOCKET, option, &timeout_, sizeof timeout_);
    }
    while (::connect(socket_.get(), address.get(), address.size()) != 0) {
      if (errno != EINTR) fail();
    }
  }

  void send(std::string_view request) const {
    while (!request.empty()) {
      const ssize_t sent = ::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) fail();
      if (sent > 0) request.remove_prefix(sent);
    }
  }

  [[nodiscard]] std::string receive() const {
    std::string reply;
    std::array<char, 64 << 10> chunk;
    while (!reply.ends_with('\n') && reply.size() < max_reply_bytes) {
      const ssize_t received = ::recv(socket_.get(), chunk.data(), chunk.size(), 0);
      if (received < 0 && errno != EINTR) fail();
      if (received == 0) {
        throw base::Failure(base::printable(path_) +
                            ": closed before the whole answer came; see the appliance's log");
      }
      if (received > 0) reply.append(chunk.data(), received);
    }
    return reply;
  }

 private:
  [[noreturn]] void fail() const {
    std::string cause = errno_text();
    if (errno == ENOENT || errno == ECONNREFUSED) {
      cause = "no appliance listens here; start 'headgate run', or name its control_socket with -s";
    } else if (errno == EACCES) {
      cause = "permission denied; run as the socket's owner or as a member of its group";
    } else if (errno == EAGAIN) {
      cause = fmt::format("no answer in {} s; see the appliance's log", timeout_.tv_sec);
    }
    throw base::Failure(fmt::format("{}: {}", base::printable(path_), cause));
  }

  const std::string& path_;
  timeval timeout_;
  base::Descriptor socket_;
};

}  // namespace

Json call(const std::string& socket_path, const std::string& command, const Json& fields) {
  const std::string request = encode_request(command, fields);
  // Compiling 10,000 regular expressions can take half a minute.
  const SocketCall exchange(socket_path, std::chrono::seconds(command == "reload" ? 600 : 30));
  exchange.send(request);
  return decode_reply(exchange.receive());
}

}  // namespace headgate::control
