#include <algorithm>
#include <mutex>
#include <utility>

#include "evaluator.hpp"
#include "headgate/policy/policy.hpp"
#include "shared_state.hpp"

namespace headgate::policy {
namespace {

/// Short beside a sync interval, and long enough to cost the poll loop nothing.
constexpr base::Duration timed_work_step = std::chrono::milliseconds(1);

Reporter reporter_for(SharedState& shared, unsigned index) {
  Telemetry& telemetry = shared.channels[index].telemetry;
  Reporter::Options options{index, shared.options.hasher.words(index, 1), shared.options.observer};
  if (options.observer != nullptr) {
    options.on_strike = [&shared, &telemetry](base::Now now) {
      const std::lock_guard lock(shared.mutex);
      shared.access.expire(now.mono);
      shared.take_strikes(telemetry, now);
    };
  }
  return {telemetry, std::move(options)};
}

}  // namespace

struct Decider::Parts {
  Parts(SharedState& state, unsigned worker)
      : shared(state),
        channel(shared.channels[worker]),
        core(shared.buckets.core(worker)),
        index(worker),
        waits(core, channel.plans),
        evaluator({core, shared.buckets.fleet(), shared.access.reader(worker), channel.plans, waits,
                   channel.telemetry.events, shared.options.hasher},
                  ReplyBuilder(core, shared.options.hasher.words(worker, 0)),
                  reporter_for(shared, worker)),
        settler(shared.settlements, core, channel.telemetry.events) {}

  SharedState& shared;
  WorkerChannel& channel;
  limit::Core& core;
  const Rulebook* book = nullptr;
  unsigned index;
  WaitList waits;
  Evaluator evaluator;
  Settler settler;
};

Decider::Decider(SharedState& shared, unsigned worker)
    : parts_(std::make_unique<Parts>(shared, worker)),
      notices_(&shared.notices),
      access_(&shared.access.reader(worker)),
      waiting_(&parts_->waits.size()) {
  parts_->core.set_doorbell(parts_->channel.doorbell);
  take_up_rules();
}

Decider::~Decider() = default;

void Decider::take_up_rules() {
  Edition& edition = *parts_->shared.published.load(std::memory_order_acquire);
  const Rulebook& book = edition.book;
  parts_->book = &book;
  parts_->evaluator.use(book, edition.scratch[parts_->index]);
  parts_->waits.use(edition.scratch[parts_->index].finder.tokens());
  config_ = book.config.get();
  port_uses_ = book.port_uses.data();
  trusted_ = &book.trusted;
  generation_ = book.generation;
  if (config_->redis)
    parts_->channel.plans.configure(config_->plans.cache, config_->redis->timeout);
  parts_->channel.generation_in_use.store(generation_, std::memory_order_release);
}

void Decider::catch_up(base::Now now) {
  const uint32_t notices = notices_->load(std::memory_order_acquire);
  if (std::exchange(notices_seen_, notices) != notices) take_up_rules();
  due_ = now.mono + timed_work_step;
  parts_->core.tick(now);
  parts_->waits.poll(now);
  parts_->evaluator.reporter().tick(now.mono);
}

void Decider::arm_wakeup() { parts_->channel.doorbell.arm(); }
int Decider::wake_descriptor() const { return parts_->channel.doorbell.descriptor(); }

base::Instant Decider::next_deadline() const {
  return std::min(std::max(parts_->core.next_deadline(), due_), parts_->waits.next_deadline());
}

void Decider::prepare(std::span<const Request> requests, Prepared* prepared) {
  parts_->evaluator.prepare(requests, prepared, refreshed_at_);
}

void Decider::decide(const Request& request, const Prepared& prepared, base::Now now,
                     Decision& decision) {
  parts_->evaluator.decide(request, prepared, now, decision);
}

Decision Decider::decide(const Request& request, base::Now now) {
  Prepared prepared;
  Decision decision;
  parts_->evaluator.prepare({&request, 1}, &prepared, now.mono);
  parts_->evaluator.decide(request, prepared, now, decision);
  return decision;
}

std::optional<uint32_t> Decider::find_woken(base::Now now) { return parts_->waits.next_woken(now); }

Decision Decider::resume(const Request& request, WaitId wait, base::Now now) {
  Prepared prepared;
  Decision decision;
  parts_->evaluator.prepare({&request, 1}, &prepared, now.mono);
  parts_->evaluator.resume(request, prepared, wait, now, decision);
  cancel(wait);
  return decision;
}

void Decider::cancel(WaitId wait) { parts_->waits.end(wait); }

void Decider::on_response(const Ticket& ticket, uint16_t status, std::string_view response_head,
                          base::Now now) {
  parts_->settler.on_response(ticket, status, response_head, now);
}

void Decider::on_unmatched_response(const Ticket& ticket, base::Now now) {
  parts_->settler.on_unmatched_response(ticket, now);
}

void Decider::on_end(const Ticket& ticket, base::Now now) { parts_->settler.on_end(ticket, now); }

std::span<const std::string> Decider::cost_headers() const { return parts_->book->cost_headers; }

size_t Decider::render_reply(const Reply& reply, std::span<char, max_reply_bytes> out) const {
  return parts_->book->replies.render(reply, out);
}

size_t Decider::render_quota(const Reply& reply, std::string_view response_head,
                             std::span<char, max_reply_bytes> out) const {
  return parts_->book->replies.render_quota(reply, response_head, out);
}

}  // namespace headgate::policy
