#include "sync_thread.hpp"

#include <pthread.h>
#include <sys/eventfd.h>

#include "headgate/base/error.hpp"
#include "session.hpp"

namespace headgate::redis {

SyncThread::SyncThread(limit::Fleet& fleet, policy::PlanLookups& lookups,
                       policy::AccessList& access)
    : fleet_(fleet),
      lookups_(lookups),
      process_id_(random_id()),
      doorbell_(std::make_shared<base::Descriptor>(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC))),
      fleet_thread_(access) {
  if (!*doorbell_)
    throw base::Failure("redis: cannot make an eventfd; raise the limit of open files");
  fleet_.on_wake([doorbell = doorbell_] { eventfd_write(doorbell->get(), 1); });
}

SyncThread::~SyncThread() {
  restart(std::nullopt);
  fleet_.on_wake({});
}

void SyncThread::restart(const std::optional<config::Redis>& settings) {
  if (thread_.joinable()) {
    stopping_ = true;
    eventfd_write(doorbell_->get(), 1);
    thread_.join();
    stopping_ = false;
    if (!settings) {
      fleet_.set_down(limit::Fleet::all_groups);
      fleet_.configure({});
    }
  }
  const std::scoped_lock lock(mutex_);
  health_.configured = settings.has_value();
  health_.connected = false;
  health_.shards = health_.shards_down = 0;
  health_.last_error.clear();
  settled_ = false;
  if (settings) thread_ = std::thread(&SyncThread::run, this, *settings);
}

bool SyncThread::wait_until_settled(base::Duration at_most) {
  std::unique_lock lock(mutex_);
  settling_.wait_for(lock, at_most, [this] { return settled_; });
  return health_.connected;
}

Health SyncThread::health() const {
  const std::scoped_lock lock(mutex_);
  Health health = health_;
  health.sharing_error = fleet_thread_.error();
  if (synced_at_) health.last_sync_age = std::chrono::steady_clock::now() - *synced_at_;
  return health;
}

std::string SyncThread::host_id() const {
  const std::scoped_lock lock(mutex_);
  return host_id_;
}

void SyncThread::run(const config::Redis& settings) {
  pthread_setname_np(pthread_self(), "headgate-redis");
  fleet_.configure({settings.sync, settings.timeout, settings.on_failure});
  for (bool found_cluster = false; !stopping_; found_cluster = true) {
    run_session(settings, found_cluster);
  }
  fleet_thread_.restart(std::nullopt, {});
}

void SyncThread::run_session(const config::Redis& settings, bool found_cluster) {
  const Identity identity{random_id(), process_id_, found_cluster};
  fleet_thread_.restart(settings, identity.host_id);
  Health latest = health();
  SyncSession session(settings, fleet_, lookups_, identity, latest);
  while (!stopping_ && !session.found_cluster()) {
    fleet_.arm();
    const base::Instant next = session.step();
    {
      const std::scoped_lock lock(mutex_);
      health_ = latest;
      host_id_ = identity.host_id;
      if (session.synced_at()) synced_at_ = session.synced_at();
      if (session.settled() && !std::exchange(settled_, true)) settling_.notify_all();
    }
    session.wait(next, doorbell_->get());
    eventfd_t rings = 0;
    eventfd_read(doorbell_->get(), &rings);
  }
  session.finish();
}

}  // namespace headgate::redis
