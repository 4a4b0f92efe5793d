#include "resolver.hpp"

#include <netdb.h>
#include <sys/un.h>

#include <cstring>
#include <system_error>
#include <thread>

namespace headgate::redis {
namespace {

Resolved resolve_path(const std::string& path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.size() >= sizeof local.sun_path) return {.error = "the socket's path is too long"};
  path.copy(local.sun_path, path.size());
  SocketAddress address{.size = sizeof local};
  std::memcpy(&address.storage, &local, sizeof local);
  return {{address}};
}

Resolved resolve_host(const config::Endpoint& endpoint, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int status =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list);
  if (status != 0) return {.error = gai_strerror(status)};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(list, freeaddrinfo);
  Resolved resolved;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = resolved.addresses.emplace_back();
    address.size = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  return resolved;
}

std::future<Resolved> ready_future(Resolved resolved) {
  std::promise<Resolved> promise;
  promise.set_value(std::move(resolved));
  return promise.get_future();
}

}  // namespace

std::string describe(const config::Endpoint& endpoint) {
  if (endpoint.port == 0) return endpoint.host;
  const bool ipv6 = endpoint.host.find(':') != std::string::npos;
  return (ipv6 ? '[' + endpoint.host + ']' : endpoint.host) + ':' + std::to_string(endpoint.port);
}

std::future<Resolved> resolve(const config::Endpoint& endpoint) {
  if (endpoint.port == 0) return ready_future(resolve_path(endpoint.host));
  if (Resolved numeric = resolve_host(endpoint, AI_NUMERICHOST); numeric.error.empty()) {
    return ready_future(std::move(numeric));
  }
  // getaddrinfo() cannot be cancelled, so its thread shares nothing and nobody waits for it.
  std::packaged_task<Resolved()> lookup([endpoint] { return resolve_host(endpoint, 0); });
  std::future<Resolved> result = lookup.get_future();
  try {
    std::thread(std::move(lookup)).detach();
  } catch (const std::system_error& error) {
    return ready_future({.error = error.what()});
  }
  return result;
}

}  // namespace headgate::redis
