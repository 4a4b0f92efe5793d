#include "headgate/dpdk/interface_claim.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <cstddef>
#include <thread>

#include "headgate/base/error.hpp"

namespace headgate::dpdk {
namespace {

/// Root, this user, or the user that headgate.service runs as.
bool may_run_headgate(uid_t user) {
  if (user == 0 || user == geteuid()) return true;
  const passwd* service = getpwnam("headgate");
  return service != nullptr && user == service->pw_uid;
}

}  // namespace

// The claim is an abstract socket: it belongs to the network namespace, as the interface does, and
// it ends with its process.
base::Descriptor claim(const Interface& interface) {
  using namespace std::chrono_literals;
  const std::string name = fmt::format("headgate/interface/{}", interface.index());
  sockaddr_un place{.sun_family = AF_UNIX};
  name.copy(place.sun_path + 1, sizeof place.sun_path - 1);
  const auto* address = reinterpret_cast<const sockaddr*>(&place);
  const socklen_t length = offsetof(sockaddr_un, sun_path) + 1 + name.size();

  base::Descriptor own(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  for (auto waited = 0ms; waited < 2s; waited += 20ms) {
    if (bind(own.get(), address, length) == 0) {
      listen(own.get(), SOMAXCONN);  // Only so that others can ask who holds it.
      return own;
    }
    std::this_thread::sleep_for(20ms);
  }
  ucred holder{};
  socklen_t size = sizeof holder;
  const bool known = connect(own.get(), address, length) == 0 &&
                     getsockopt(own.get(), SOL_SOCKET, SO_PEERCRED, &holder, &size) == 0;
  // Anyone can take an abstract name, so a stranger's must not keep the appliance from starting.
  if (!known || !may_run_headgate(holder.uid)) return {};
  throw base::Failure(fmt::format("{} is in use by another Headgate (process {}); stop that first",
                                  interface.name(), holder.pid));
}

}  // namespace headgate::dpdk
