#include "server.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <utility>

#include "errno_text.hpp"
#include "headgate/base/error.hpp"

namespace headgate::control {
namespace {

// The first entries of the poll set. The clients follow.
constexpr size_t wake_entry = 0;
constexpr size_t listener_entry = 1;
constexpr size_t first_client_entry = 2;

uid_t user_behind(int socket) {
  ucred credentials{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof credentials;
  ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return credentials.uid;
}

bool may_try_again() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Server::Server(const char* thread_name, Responder responder, base::Duration patience,
               IsSlow is_slow)
    : responder_(std::move(responder)),
      patience_(patience),
      is_slow_(std::move(is_slow)),
      wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) throw base::Failure("eventfd: " + errno_text() + "; raise the limit on open files");
  if (is_slow_) slow_lane_ = std::make_unique<Server>(thread_name, responder_, patience);
  thread_ = std::thread([this] { serve(); });
  ::pthread_setname_np(thread_.native_handle(), thread_name);
}

Server::~Server() {
  stopping_ = true;
  ::eventfd_write(wake_.get(), 1);
  thread_.join();
  slow_lane_.reset();  // Until its last reply is made, its responder may call listen().
}

void Server::listen(std::shared_ptr<Listener> listener) {
  const std::lock_guard lock(mutex_);
  listener_ = std::move(listener);
  ::eventfd_write(wake_.get(), 1);
}

void Server::serve() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Listener> listener = listener_;
    lock.unlock();

    const std::vector<pollfd> entries = wait(listener.get());
    // Read before any responder runs, so that a slow command uses up nobody else's time.
    const base::Instant now = std::chrono::steady_clock::now();
    for (size_t i = 0; i < clients_.size(); ++i) {
      Client& client = clients_[i];
      bool open = true;
      if (entries[first_client_entry + i].revents != 0) {
        if (!client.reply) open = receive(client);
        if (client.reply) open = send(client);
      }
      if (!open || now >= client.deadline) client.socket = {};
    }
    std::erase_if(clients_, [](const Client& client) { return !client.socket; });
    if (entries[listener_entry].revents != 0) admit(*listener);
    answer_adopted();
  }
}

std::vector<pollfd> Server::wait(const Listener* listener) {
  std::vector<pollfd> entries{{wake_.get(), POLLIN}, {listener ? listener->get() : -1, POLLIN}};
  base::Instant deadline = base::never;
  for (const Client& client : clients_) {
    entries.push_back({client.socket.get(), static_cast<short>(client.reply ? POLLOUT : POLLIN)});
    deadline = std::min(deadline, client.deadline);
  }
  int timeout_ms = -1;
  if (deadline != base::never) {
    const base::Duration left = deadline - std::chrono::steady_clock::now();
    timeout_ms = std::max<int>(0, std::chrono::ceil<std::chrono::milliseconds>(left).count());
  }
  ::poll(entries.data(), entries.size(), timeout_ms);
  eventfd_t wakes = 0;
  if (entries[wake_entry].revents != 0) ::eventfd_read(wake_.get(), &wakes);
  return entries;
}

// One in a turn, so a newcomer has `max_clients` turns before a crowd can push it out.
void Server::admit(const Listener& listener) {
  base::Descriptor socket(
      ::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) {
    // Out of descriptors or memory, the listener stays ready, and the loop would spin.
    if (!may_try_again()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    return;
  }
  if (clients_.size() == max_clients) clients_.pop_front();
  clients_.push_back({std::move(socket), std::chrono::steady_clock::now() + patience_});
}

void Server::adopt(Client client) {
  const std::lock_guard lock(mutex_);
  if (adopted_.size() == max_clients) adopted_.pop_front();
  adopted_.push_back(std::move(client));
  ::eventfd_write(wake_.get(), 1);
}

// One in a turn, so that each has its reply before the next one's work starts.
void Server::answer_adopted() {
  std::unique_lock lock(mutex_);
  if (adopted_.empty()) return;
  Client client = std::move(adopted_.front());
  adopted_.pop_front();
  if (!adopted_.empty()) ::eventfd_write(wake_.get(), 1);
  lock.unlock();

  respond(client);
  if (client.reply && !send(client)) return;
  if (clients_.size() == max_clients) clients_.pop_front();
  clients_.push_back(std::move(client));
}

bool Server::receive(Client& client) {
  std::array<char, 16 << 10> chunk;
  const ssize_t size = ::recv(client.socket.get(), chunk.data(), chunk.size(), 0);
  if (size <= 0) return size < 0 && may_try_again();
  client.received.append(chunk.data(), size);
  if (is_slow_ && is_slow_(client.received)) {
    slow_lane_->adopt(std::exchange(client, {}));
    return false;
  }
  respond(client);
  return true;
}

void Server::respond(Client& client) {
  client.reply = responder_(client.received, user_behind(client.socket.get()));
  if (client.reply) client.deadline = std::chrono::steady_clock::now() + patience_;
}

bool Server::send(Client& client) {
  const std::string_view rest = std::string_view(*client.reply).substr(client.sent);
  const ssize_t size = ::send(client.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
  if (size < 0) return may_try_again();
  client.sent += size;
  return client.sent < client.reply->size();
}

}  // namespace headgate::control
