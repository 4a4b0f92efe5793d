#include "listener.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <netdb.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <thread>

#include "errno_text.hpp"
#include "unix_address.hpp"

namespace headgate::control {
namespace {

constexpr int socket_type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr mode_t socket_mode = 0660;

/// A unix socket's place, and the setting that names it.
struct SocketPlace {
  const std::string& path;
  std::string_view setting;
};

[[noreturn]] void fail_socket(const SocketPlace& place, const std::string& cause) {
  throw base::Failure(fmt::format("{}: {}: {}", place.setting, base::printable(place.path), cause));
}

[[noreturn]] void fail_to_make(const SocketPlace& place, const std::string& cause) {
  fail_socket(place, cause + "; run as root, or choose a path that this user may write");
}

gid_t id_of_group(const SocketPlace& place, const std::string& name) {
  const group* found = ::getgrnam(name.c_str());
  if (found == nullptr)
    fail_socket(place, "there is no group " + base::printable(name) + "; make it");
  return found->gr_gid;
}

/// Keeps two instances that start together from each taking the other's socket for a stale one.
/// Anyone who can read the folder can hold its lock, so the wait is bounded.
base::Descriptor make_and_lock_folder(const SocketPlace& place) {
  const std::filesystem::path folder = std::filesystem::absolute(place.path).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_to_make(place, error.message());
  base::Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; lock && tries < 100 && ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return lock;
}

void remove_if_stale(const SocketPlace& place, const UnixAddress& address) {
  const std::string& path = place.path;
  struct stat file{};
  if (::lstat(path.c_str(), &file) != 0) return;
  if (!S_ISSOCK(file.st_mode)) {
    fail_socket(place, "exists and is not a socket; remove it or choose another path");
  }
  const base::Descriptor caller(::socket(AF_UNIX, socket_type, 0));
  // EAGAIN is a listener whose queue is full.
  if (::connect(caller.get(), address.get(), address.size()) == 0 || errno == EAGAIN) {
    fail_socket(place, "another instance listens here; stop it, or give each its own path");
  }
  if (errno != ECONNREFUSED || ::unlink(path.c_str()) != 0) fail_to_make(place, errno_text());
}

}  // namespace

Listener::Listener(const std::string& path, std::string_view setting,
                   const std::optional<std::string>& group)
    : socket_(::socket(AF_UNIX, socket_type, 0)), path_(path) {
  const SocketPlace place{path, setting};
  const UnixAddress address(path);
  const gid_t group_id = group ? id_of_group(place, *group) : 0;
  const base::Descriptor lock = make_and_lock_folder(place);
  remove_if_stale(place, address);
  // Linux gives the file the socket's mode less the umask, so it starts no wider than it ends.
  struct stat file{};
  if (!socket_ || ::fchmod(get(), socket_mode) != 0 ||
      ::bind(get(), address.get(), address.size()) != 0 ||
      ::chmod(path.c_str(), socket_mode) != 0 || ::lstat(path.c_str(), &file) != 0 ||
      ::listen(get(), SOMAXCONN) != 0) {
    fail_to_make(place, errno_text());
  }
  inode_ = file.st_ino;
  if (group && ::lchown(path.c_str(), -1, group_id) != 0) {
    const std::string cause = errno_text();
    ::unlink(path.c_str());
    fail_socket(place,
                fmt::format("cannot give it to the group {}: {}; add this user to that group",
                            base::printable(*group), cause));
  }
}

Listener::Listener(const config::Endpoint& endpoint, std::string_view setting) {
  const auto failure = [&](const std::string& cause) {
    return base::Failure(
        fmt::format("{}: {} port {}: {}; choose a free port at an address of this host", setting,
                    base::printable(endpoint.host), endpoint.port, cause));
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = ::getaddrinfo(endpoint.host.empty() ? nullptr : endpoint.host.c_str(),
                                   std::to_string(endpoint.port).c_str(), &hints, &found);
  if (status != 0) throw failure(::gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, ::freeaddrinfo);

  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    socket_ = base::Descriptor(::socket(address->ai_family, socket_type, 0));
    const int on = 1;
    if (socket_ && ::setsockopt(get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        ::bind(get(), address->ai_addr, address->ai_addrlen) == 0 &&
        ::listen(get(), SOMAXCONN) == 0) {
      return;
    }
    if (errno == EADDRINUSE) break;
  }
  throw failure(errno_text());
}

Listener::~Listener() {
  struct stat file{};
  if (!path_.empty() && ::lstat(path_.c_str(), &file) == 0 && file.st_ino == inode_) {
    ::unlink(path_.c_str());
  }
}

}  // namespace headgate::control
