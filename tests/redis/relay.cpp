#include "relay.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <list>
#include <stdexcept>
#include <string>
#include <vector>

#include "headgate/base/time.hpp"

namespace headgate::redis::lab {
namespace {

struct Relayed {
  base::Descriptor client;
  base::Descriptor server;
  std::string replies;
  base::Instant replies_due;
  bool broken = false;  // A stream with a hole never works again.
};

sockaddr_in loopback(uint16_t port) { return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}; }

/// False at the end of the stream.
bool receive(const base::Descriptor& from, std::string& into) {
  std::array<char, 16 << 10> buffer;
  const ssize_t size = recv(from.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size > 0) into.append(buffer.data(), size);
  return size > 0 || (size < 0 && errno == EAGAIN);
}

void transmit(const base::Descriptor& to, const std::string& bytes) {
  if (!bytes.empty()) send(to.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

/// False when either end has closed.
bool pump(Relayed& link, Relay::Fault fault) {
  using enum Relay::Fault;
  const base::Instant now = std::chrono::steady_clock::now();
  if (link.replies.empty()) {
    link.replies_due = fault == slow ? now + Relay::slow_delay : now;
  }
  std::string commands;
  if (!receive(link.client, commands) || !receive(link.server, link.replies)) return false;
  link.broken |= fault == partition || (fault == lose_replies && !link.replies.empty());
  if (link.broken) return true;
  transmit(link.server, commands);
  if (now >= link.replies_due) transmit(link.client, std::exchange(link.replies, {}));
  return true;
}

}  // namespace

Relay::Relay(uint16_t target_port)
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
      target_port_(target_port) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 64) != 0 ||
      getsockname(listener_.get(), generic, &size) != 0) {
    throw std::runtime_error("the relay cannot listen");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

void Relay::run(const std::stop_token& stop) {
  std::list<Relayed> links;
  while (!stop.stop_requested()) {
    std::vector<pollfd> sockets{{listener_.get(), POLLIN}};
    for (const Relayed& link : links) {
      sockets.insert(sockets.end(), {{link.client.get(), POLLIN}, {link.server.get(), POLLIN}});
    }
    poll(sockets.data(), sockets.size(), 10);
    if (base::Descriptor client{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      base::Descriptor server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      const int on = 1;
      for (const int fd : {client.get(), server.get()}) {
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      }
      const sockaddr_in target = loopback(target_port_);
      if (connect(server.get(), reinterpret_cast<const sockaddr*>(&target), sizeof target) == 0) {
        links.push_back({std::move(client), std::move(server)});
      }
    }
    links.remove_if([this](Relayed& link) { return !pump(link, fault_); });
  }
}

}  // namespace headgate::redis::lab
