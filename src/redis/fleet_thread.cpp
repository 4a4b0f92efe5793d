#include "fleet_thread.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "access_feed.hpp"
#include "headgate/base/descriptor.hpp"

namespace headgate::redis {

void FleetThread::restart(const std::optional<config::Redis>& settings,
                          const std::string& host_id) {
  thread_ = {};
  const std::scoped_lock lock(mutex_);
  error_.clear();
  if (!settings) return;
  thread_ = std::jthread(
      [=, this](const std::stop_token& stop) { run(stop, settings.value(), host_id); });
}

void FleetThread::set_status(std::string status) {
  const std::scoped_lock lock(mutex_);
  unsent_status_ = std::move(status);
}

std::string FleetThread::error() const {
  const std::scoped_lock lock(mutex_);
  return error_;
}

void FleetThread::run(const std::stop_token& stop, const config::Redis& settings,
                      const std::string& host_id) {
  constexpr const char* status_ttl_s = "10";
  pthread_setname_np(pthread_self(), "headgate-fleet");
  const base::Descriptor doorbell(eventfd(0, EFD_CLOEXEC));
  const std::stop_callback ring(stop, [&] { eventfd_write(doorbell.get(), 1); });
  Client client(settings);
  const Layout layout(settings.prefix);
  AccessFeed feed(client, layout, host_id, access_);

  while (!stop.stop_requested()) {
    const base::Instant next = feed.step(std::chrono::steady_clock::now());
    std::string status;
    {
      const std::scoped_lock lock(mutex_);
      error_ = feed.error();
      if (error_.empty()) status.swap(unsent_status_);
    }
    if (!status.empty()) {
      client.send(Command::on_key({"SETEX", layout.status(host_id), status_ttl_s, status}),
                  [](const ServerReply&) {});
    }
    client.wait(next, doorbell.get());
  }

  const base::Instant deadline = std::chrono::steady_clock::now() + settings.timeout;
  for (base::Instant now; (now = std::chrono::steady_clock::now()) < deadline;) {
    const base::Instant next = feed.step(now);
    if (feed.idle()) break;
    client.wait(std::min(next, deadline));
  }
}

}  // namespace headgate::redis
