#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "headgate/base/descriptor.hpp"
#include "headgate/decide/service.hpp"
#include "session.hpp"

namespace headgate::decide {

/// One thread's connections: moves bytes between their sockets and their sessions.
class EventLoop {
 public:
  /// Throws base::Failure.
  EventLoop(policy::Decider& decider, HaproxyRequests& haproxy, std::function<void()> on_strikes);

  /// Before run(). `on_ready` is called on this loop's thread, and says whether to go on watching;
  /// if not, it is watched again within a second.
  void watch_listener(int socket, std::function<bool()> on_ready);
  void run();

  // From any thread.
  void adopt(base::Descriptor socket, Protocol protocol);
  void stop();
  [[nodiscard]] const ThreadCounters& counters() const { return broker_.counters(); }

  /// On this loop's thread.
  void count(Event event) { broker_.count(event); }

 private:
  struct Connection {
    base::Descriptor socket;
    std::unique_ptr<Session> session;
    uint32_t watched = 0;
    bool has_input_ended = false;
    bool has_output_ended = false;
  };
  struct Listening {
    int socket;
    std::function<bool()> on_ready;
    bool is_watched = true;
  };

  void watch(int operation, int socket, uint32_t events, void* subject) const;
  [[nodiscard]] int timeout_ms(base::Instant now) const;
  void handle(void* subject, uint32_t events, base::Now now);
  void open_adopted(base::Now now);
  void serve(Connection& connection, uint32_t events, base::Now now);
  void flush(Connection& connection, base::Now now);
  void close(Connection& connection, base::Now now);
  void sweep(base::Now now);

  Broker broker_;
  HaproxyRequests& haproxy_;
  const std::function<void()> on_strikes_;
  base::Descriptor epoll_;
  base::Descriptor mail_;  // An eventfd, written after adopt() and stop().
  std::vector<std::unique_ptr<Listening>> listeners_;
  std::unordered_map<const Caller*, Connection> connections_;
  std::vector<char> buffer_;
  base::Instant next_sweep_;

  std::mutex adopted_mutex_;
  std::vector<std::pair<base::Descriptor, Protocol>> adopted_;
  std::atomic<bool> is_stopping_{false};
};

}  // namespace headgate::decide
