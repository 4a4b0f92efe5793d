#include "plan_watch.hpp"

namespace headgate::redis {
namespace {

constexpr base::Duration plan_check_interval = std::chrono::seconds(1);
constexpr base::Duration pause_after_refusal = std::chrono::minutes(1);

}  // namespace

base::Instant PlanWatch::step(base::Instant now) {
  if (busy_) return base::never;
  if (now < check_at_) return check_at_;
  check_at_ = now + plan_check_interval;
  if (watched_since_) check(now);
  watch();  // EXEC ends a WATCH, whatever its outcome.
  return base::never;
}

PlanWatch::Route PlanWatch::route() const {
  return {context_.client.server_of(slot_), context_.client.connection_changes()};
}

void PlanWatch::check(base::Instant now) {
  context_.client.send({{"MULTI"}, slot_}, [](const ServerReply&) {});
  context_.client.send({{"EXEC"}, slot_}, [this, now](const ServerReply& reply) {
    if (reply.kind == ServerReply::Kind::array && watched_since_ && route() == watched_by_) {
      lookups_.unchanged(*watched_since_, now);
    } else {
      watched_since_.reset();
      note_failure(reply);
    }
  });
}

void PlanWatch::watch() {
  busy_ = true;
  context_.client.send({{"WATCH", context_.layout.plans()}, slot_},
                       [this, sent_by = route()](const ServerReply& reply) {
                         busy_ = false;
                         if (reply.failed()) {
                           watched_since_.reset();
                           note_failure(reply);
                         } else if (!watched_since_) {
                           watched_since_ = std::chrono::steady_clock::now();
                           watched_by_ = sent_by;
                         }
                       });
}

void PlanWatch::note_failure(const ServerReply& reply) {
  if (reply.kind == ServerReply::Kind::error) check_at_ += pause_after_refusal;
}

}  // namespace headgate::redis
