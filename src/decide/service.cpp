#include "headgate/decide/service.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "event_loop.hpp"
#include "haproxy_requests.hpp"

namespace headgate::decide {
namespace {

constexpr rlim_t max_connections = 65536;
/// Descriptors that stay free for Redis, the control socket and the logs.
constexpr rlim_t spare_descriptors = 256;

/// Raises the limit on open files as far as it may, and returns how many connections that allows.
size_t make_room_for_connections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{
      std::clamp(max_connections + spare_descriptors, files.rlim_cur, files.rlim_max),
      files.rlim_max};
  const rlim_t limit = ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : files.rlim_cur;
  return std::min(max_connections, limit - std::min(spare_descriptors, limit / 2));
}

/// A terminator's host that vanishes is noticed within a minute, and its requests are ended.
void tune_tcp(int socket) {
  const auto set = [&](int level, int option, int value) {
    return ::setsockopt(socket, level, option, &value, sizeof value) == 0;
  };
  if (!set(IPPROTO_TCP, TCP_NODELAY, 1)) return;
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
}

}  // namespace

struct Service::Parts {
  ~Parts() {
    for (const auto& loop : loops) loop->stop();
  }

  bool accept(const Listener& listener);

  const size_t connection_limit = make_room_for_connections();
  HaproxyRequests haproxy;
  std::vector<std::unique_ptr<EventLoop>> loops;
  size_t turn = 0;
  std::vector<std::jthread> threads;
};

/// On the first thread, which deals the connections out in turn. False if descriptors have run out.
bool Service::Parts::accept(const Listener& listener) {
  constexpr int max_at_once = 64;
  size_t open = 0;
  for (const auto& loop : loops) open += loop->counters().connections.get();
  for (int taken = 0; taken < max_at_once; ++taken) {
    base::Descriptor socket(
        ::accept4(listener.socket, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) return errno == EAGAIN || errno == ECONNABORTED;
    if (open + taken >= connection_limit) {
      loops.front()->count(Event::connections_full);
      continue;
    }
    tune_tcp(socket.get());
    loops[turn++ % loops.size()]->adopt(std::move(socket), listener.protocol);
  }
  return true;
}

Service::Service(policy::Policy& policy, const Options& options)
    : parts_(std::make_unique<Parts>()) {
  for (unsigned thread = 0; thread < options.threads; ++thread) {
    parts_->loops.push_back(std::make_unique<EventLoop>(
        policy.decider(options.first_worker + thread), parts_->haproxy, options.on_strikes));
  }
  for (const Listener& listener : options.listeners) {
    parts_->loops.front()->watch_listener(
        listener.socket, [parts = parts_.get(), listener] { return parts->accept(listener); });
  }
  for (const auto& loop : parts_->loops) {
    parts_->threads.emplace_back(&EventLoop::run, loop.get());
    ::pthread_setname_np(parts_->threads.back().native_handle(), "decide");
  }
}

Service::~Service() = default;

Stats Service::stats() const {
  Stats stats{.threads = parts_->loops.size(), .open = parts_->haproxy.open()};
  for (const auto& loop : parts_->loops) {
    const ThreadCounters& counters = loop->counters();
    for (size_t protocol = 0; protocol < protocol_count; ++protocol) {
      policy::RequestTotals& totals = stats.requests[protocol];
      totals.allowed += counters.requests[protocol].allowed.get();
      totals.delayed += counters.requests[protocol].delayed.get();
      totals.refused += counters.requests[protocol].refused.get();
      totals.seen = totals.allowed + totals.delayed + totals.refused;
    }
    for (size_t event = 0; event < event_count; ++event) {
      stats.events[event] += counters.events[static_cast<Event>(event)].get();
    }
    stats.connections += counters.connections.get();
    stats.waiting += counters.waiting.get();
    stats.open += counters.open.get();
  }
  return stats;
}

}  // namespace headgate::decide
