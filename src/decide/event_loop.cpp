#include "event_loop.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "haproxy_requests.hpp"
#include "headgate/base/error.hpp"

namespace headgate::decide {
namespace {

constexpr size_t read_bytes = 64 << 10;
constexpr base::Duration sweep_interval = std::chrono::seconds(1);

}  // namespace

EventLoop::EventLoop(policy::Decider& decider, HaproxyRequests& haproxy,
                     std::function<void()> on_strikes)
    : broker_(decider),
      haproxy_(haproxy),
      on_strikes_(std::move(on_strikes)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      mail_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      buffer_(read_bytes) {
  if (!epoll_ || !mail_) {
    throw base::Failure(std::string("decide: ") + std::strerror(errno) +
                        "; raise the limit on open files");
  }
  watch(EPOLL_CTL_ADD, mail_.get(), EPOLLIN, &mail_);
  watch(EPOLL_CTL_ADD, decider.wake_descriptor(), EPOLLIN, nullptr);
}

void EventLoop::watch(int operation, int socket, uint32_t events, void* subject) const {
  epoll_event event{.events = events, .data = {.ptr = subject}};
  ::epoll_ctl(epoll_.get(), operation, socket, &event);
}

void EventLoop::watch_listener(int socket, std::function<bool()> on_ready) {
  listeners_.push_back(std::make_unique<Listening>(Listening{socket, std::move(on_ready)}));
  watch(EPOLL_CTL_ADD, socket, EPOLLIN, listeners_.back().get());
}

void EventLoop::adopt(base::Descriptor socket, Protocol protocol) {
  const std::lock_guard lock(adopted_mutex_);
  adopted_.emplace_back(std::move(socket), protocol);
  ::eventfd_write(mail_.get(), 1);
}

void EventLoop::stop() {
  is_stopping_ = true;
  ::eventfd_write(mail_.get(), 1);
}

void EventLoop::run() {
  policy::Decider& decider = broker_.decider();
  std::array<epoll_event, 256> events{};
  base::Now now = base::read_clocks();
  while (!is_stopping_) {
    decider.arm_wakeup();
    decider.refresh(now);
    while (const Caller* caller = broker_.next_woken(now)) {
      Connection& connection = connections_.at(caller);
      connection.session->receive({}, now);
      flush(connection, now);
    }
    if (now.mono >= next_sweep_) sweep(now);

    const int count =
        ::epoll_wait(epoll_.get(), events.data(), events.size(), timeout_ms(now.mono));
    now = base::read_clocks();
    decider.refresh(now);
    // A connection is closed only by its own event here, so no later one names it.
    for (int at = 0; at < count; ++at) handle(events[at].data.ptr, events[at].events, now);
  }
  while (!connections_.empty()) close(connections_.begin()->second, now);
}

int EventLoop::timeout_ms(base::Instant now) const {
  const base::Instant deadline = std::clamp(broker_.next_deadline(), now, next_sweep_);
  return std::chrono::ceil<std::chrono::milliseconds>(deadline - now).count();
}

void EventLoop::handle(void* subject, uint32_t events, base::Now now) {
  if (subject == nullptr) return;  // The policy rang, and the next turn sees why.
  if (subject == &mail_) return open_adopted(now);
  for (const auto& listener : listeners_) {
    if (subject != listener.get()) continue;
    listener->is_watched = listener->on_ready();
    if (!listener->is_watched) watch(EPOLL_CTL_MOD, listener->socket, 0, subject);
    return;
  }
  serve(*static_cast<Connection*>(subject), events, now);
}

void EventLoop::open_adopted(base::Now now) {
  eventfd_t writes = 0;
  ::eventfd_read(mail_.get(), &writes);
  const std::lock_guard lock(adopted_mutex_);
  for (auto& [socket, protocol] : adopted_) {
    std::unique_ptr<Session> session = Session::open(protocol, broker_, haproxy_, now);
    Connection& connection = connections_[session.get()];
    connection = {std::move(socket), std::move(session), EPOLLIN};
    watch(EPOLL_CTL_ADD, connection.socket.get(), EPOLLIN, &connection);
  }
  adopted_.clear();
  broker_.counters().connections.set(connections_.size());
}

void EventLoop::serve(Connection& connection, uint32_t events, base::Now now) {
  Session& session = *connection.session;
  if ((events & EPOLLIN) != 0) {
    const ssize_t size = ::recv(connection.socket.get(), buffer_.data(), buffer_.size(), 0);
    if (size < 0 && errno != EAGAIN) return close(connection, now);
    if (size > 0) session.receive({buffer_.data(), static_cast<size_t>(size)}, now);
    connection.has_input_ended = size == 0;
  } else if ((events & (EPOLLERR | EPOLLHUP | EPOLLRDHUP)) != 0) {
    return close(connection, now);
  }
  if (connection.has_input_ended) session.finish();
  flush(connection, now);
}

void EventLoop::flush(Connection& connection, base::Now now) {
  Session& session = *connection.session;
  const int socket = connection.socket.get();
  if (broker_.take_strikes()) on_strikes_();
  if (const std::string_view output = session.output(); !output.empty()) {
    const ssize_t size = ::send(socket, output.data(), output.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return close(connection, now);
    if (size > 0) session.sent(size, now);
  }
  const bool has_output = !session.output().empty();
  if (session.is_finished() && !has_output) {
    if (connection.has_input_ended) return close(connection, now);
    // Closing with bytes unread would reset the connection, and could destroy the last answer.
    if (!std::exchange(connection.has_output_ended, true)) ::shutdown(socket, SHUT_WR);
  }
  uint32_t wanted = has_output ? EPOLLOUT : EPOLLRDHUP;
  if (session.wants_input() && !connection.has_input_ended) wanted = (wanted & EPOLLOUT) | EPOLLIN;
  if (std::exchange(connection.watched, wanted) != wanted) {
    watch(EPOLL_CTL_MOD, socket, wanted, &connection);
  }
}

void EventLoop::close(Connection& connection, base::Now now) {
  connection.session->close(now);
  connections_.erase(connection.session.get());
  broker_.counters().connections.set(connections_.size());
}

void EventLoop::sweep(base::Now now) {
  // After a freeze of this process, the rest of a call may be waiting unread.
  const bool was_away = now.mono - next_sweep_ > sweep_interval;
  next_sweep_ = now.mono + sweep_interval;
  for (auto next = connections_.begin(); next != connections_.end() && !was_away;) {
    Connection& connection = (next++)->second;
    if (connection.session->times_out(now.mono)) close(connection, now);
  }
  haproxy_.expire(broker_, now);
  for (const auto& listener : listeners_) {
    if (!std::exchange(listener->is_watched, true)) {
      watch(EPOLL_CTL_MOD, listener->socket, EPOLLIN, listener.get());
    }
  }
}

}  // namespace headgate::decide
