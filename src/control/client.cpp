#include "headgate/control/client.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <nlohmann/json.hpp>

#include "errno_text.hpp"
#include "headgate/base/descriptor.hpp"
#include "unix_address.hpp"

namespace headgate::control {
namespace {

constexpr timeval patience{.tv_sec = 30};
constexpr size_t max_reply_bytes = 64 << 20;

[[noreturn]] void fail_call(const std::string& path) {
  std::string cause = errno_text();
  if (errno == ENOENT || errno == ECONNREFUSED) {
    cause = "no appliance listens here; start 'headgate run', or name its control_socket with -s";
  } else if (errno == EACCES) {
    cause = "permission denied; run as the socket's owner or as a member of its group";
  } else if (errno == EAGAIN) {
    cause = fmt::format("no answer in {} s; see the appliance's log", patience.tv_sec);
  }
  throw base::Failure(fmt::format("{}: {}", base::printable(path), cause));
}

base::Descriptor connect_to(const std::string& path) {
  const UnixAddress address(path);
  base::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket) fail_call(path);
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  while (::connect(socket.get(), address.get(), address.size()) != 0) {
    if (errno != EINTR) fail_call(path);
  }
  return socket;
}

void send_request(int socket, std::string_view request, const std::string& path) {
  while (!request.empty()) {
    const ssize_t sent = ::send(socket, request.data(), request.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) fail_call(path);
    if (sent > 0) request.remove_prefix(sent);
  }
}

std::string receive_reply(int socket, const std::string& path) {
  std::string reply;
  std::array<char, 64 << 10> chunk;
  while (!reply.ends_with('\n') && reply.size() < max_reply_bytes) {
    const ssize_t received = ::recv(socket, chunk.data(), chunk.size(), 0);
    if (received < 0 && errno != EINTR) fail_call(path);
    if (received == 0) {
      throw base::Failure(base::printable(path) +
                          ": closed before the whole answer came; see the appliance's log");
    }
    if (received > 0) reply.append(chunk.data(), received);
  }
  return reply;
}

}  // namespace

Json call(const std::string& socket_path, const std::string& command, const Json& fields) {
  const std::string request = encode_request(command, fields);
  const base::Descriptor socket = connect_to(socket_path);
  send_request(socket.get(), request, socket_path);
  return decode_reply(receive_reply(socket.get(), socket_path));
}

}  // namespace headgate::control
