#pragma once

#include <poll.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "headgate/base/descriptor.hpp"
#include "headgate/base/time.hpp"
#include "listener.hpp"

namespace headgate::control {

/// A thread that gives each connection one reply. It waits for no client: each has a deadline, and
/// when there are too many the oldest makes room, so stuck ones cannot keep another out.
class Server {
 public:
  static constexpr size_t max_clients = 64;
  static constexpr std::chrono::seconds default_patience{5};

  /// The reply to what has come so far, or none to wait for more, which it must not do without
  /// bound. `caller` is the user at the other end of a unix socket.
  using Responder = std::function<std::optional<std::string>(std::string_view, uid_t caller)>;

  /// Whether what has come so far is a request whose reply would keep other clients waiting.
  using IsSlow = std::function<bool(std::string_view)>;

  /// A client has `patience` to send its request, and as long again to take the reply. With
  /// `is_slow`, a second thread answers the slow requests, one after another.
  Server(const char* thread_name, Responder responder, base::Duration patience = default_patience,
         IsSlow is_slow = {});
  ~Server();

  /// Takes the place of the last listener; null stops listening. Any thread may call it, and so may
  /// the responder. Clients that are connected stay.
  void listen(std::shared_ptr<Listener> listener);

 private:
  struct Client {
    base::Descriptor socket;  ///< Closed when done.
    base::Instant deadline;
    std::string received;
    std::optional<std::string> reply;
    size_t sent = 0;
  };

  void serve();
  std::vector<pollfd> wait(const Listener* listener);
  void admit(const Listener& listener);
  void adopt(Client client);
  void answer_adopted();
  bool receive(Client& client);
  void respond(Client& client);
  static bool send(Client& client);

  const Responder responder_;
  const base::Duration patience_;
  const IsSlow is_slow_;
  base::Descriptor wake_;
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;  // Guards the next two.
  std::shared_ptr<Listener> listener_;
  std::deque<Client> adopted_;
  std::deque<Client> clients_;         // Oldest first.
  std::unique_ptr<Server> slow_lane_;  // It has no listener, and adopts its clients.
  std::thread thread_;
};

}  // namespace headgate::control
