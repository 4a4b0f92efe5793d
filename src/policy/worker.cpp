#include "worker.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "host.hpp"

namespace headgate::policy {
namespace {

/// Short beside a sync interval, and long enough to cost the poll loop nothing.
constexpr base::Duration timed_work_step = std::chrono::milliseconds(1);
constexpr uint32_t samples_per_tick = 256;

Worker& inside(Decider& decider) { return static_cast<Worker&>(decider); }
const Worker& inside(const Decider& decider) { return static_cast<const Worker&>(decider); }

}  // namespace

Desk::Desk(const Rulebook& book)
    : selector(book),
      hits(book.rules.size()),
      attempts(book.rules.size()),
      questions(book.rules.size()),
      outcomes(book.rules.size()) {}

Worker::Worker(Host& host, unsigned index)
    : core_(host.buckets.core(index)),
      hasher_(host.options.hasher),
      observer_(host.options.observer),
      index_(index),
      client_sampler_(samples_per_tick),
      refusal_sampler_(samples_per_tick),
      host_(host),
      plans_(host.book().config->tables.keys, index, journal_.events),
      waits_(core_, plans_),
      random_state_(host.options.hasher.words(index, 0)) {
  core_.set_doorbell(doorbell_);
  notices_ = &host.notices;
  access_ = &host.access.reader(index);
  take_up_rules();
}

void Worker::take_up_rules() {
  Edition& edition = *host_.published.load(std::memory_order_acquire);
  book_ = &edition.book;
  desk_ = &edition.desks[index_];
  config_ = book_->config.get();
  port_uses_ = book_->port_uses.data();
  trusted_ = &book_->trusted;
  generation_ = book_->generation;
  jitter_s_ = config_->response.jitter / std::chrono::seconds(1);
  is_plain_ = observer_ == nullptr && !config_->response.on_allowed;
  logs_refusals_ = config_->decision_log.has_value();
  if (config_->redis) plans_.configure(config_->plans.cache, config_->redis->timeout);
  in_use_.store(generation_, std::memory_order_release);
}

void Worker::do_timed_work(base::Now now) {
  due_ = now.mono + timed_work_step;
  core_.tick(now);
  waits_.poll_plans(now.mono);
  if (now.mono < next_journal_tick_) return;
  next_journal_tick_ = now.mono + Journal::tick;
  client_sampler_.tick();
  refusal_sampler_.tick();
}

uint64_t Worker::random() { return hasher_.words(++random_state_, index_); }

size_t Worker::find_hits(const Request& request, const Prepared& prepared, std::span<Hit> hits) {
  Selector& selector = desk_->selector;
  const Subject subject = selector.subject_of(request, prepared.client);
  const std::span<const uint32_t> rules = selector.reader.match(subject);
  if (rules.size() > hits.size()) [[unlikely]]
    return rules.size();

  for (size_t at = 0; at < rules.size(); ++at) {
    Hit& hit = hits[at];
    selector.read_key(rules[at], subject, hit);
    if (hit.basis == Hit::Basis::plan_unknown) plans_.prefetch(hit.plan_key);
  }
  // A proxy's own connections and packets carry many clients, so its address is nobody's key.
  if (prepared.behind_proxy && request.kind != Request::Kind::http &&
      is_trusted_proxy(prepared.client)) {
    for (Hit& hit : hits.first(rules.size())) {
      if (book_->rules[hit.rule].reader(hit.basis).has_address()) hit.basis = Hit::Basis::skipped;
    }
  }
  return rules.size();
}

[[gnu::noinline]] void Worker::prepare_fully(const Request& request, Prepared& prepared) {
  prepared.behind_proxy = is_trusted_proxy(request.peer);
  prepared.client =
      prepared.behind_proxy ? desk_->selector.reader.read(request).client : request.peer;
  prepared.count =
      access_->is_exempt(prepared.client, due_) ? 0 : find_hits(request, prepared, prepared.hits);
}

void Decider::catch_up(base::Now now) {
  const uint32_t notices = notices_->load(std::memory_order_acquire);
  if (std::exchange(notices_seen_, notices) != notices) inside(*this).take_up_rules();
  inside(*this).do_timed_work(now);
}

base::Instant Decider::next_deadline() const {
  const Worker& self = inside(*this);
  return std::min(std::max(self.core_.next_deadline(), due_), self.waits_.next_deadline());
}

Decision Decider::decide(const Request& request, base::Now now) {
  Prepared prepared;
  Decision decision;
  prepare({&request, 1}, &prepared);
  decide(request, prepared, now, decision);
  return decision;
}

std::optional<uint32_t> Decider::find_woken(base::Now now) {
  return inside(*this).waits_.next_woken(now);
}

Decision Decider::resume(const Request& request, WaitId wait, base::Now now) {
  Worker& self = inside(*this);
  Prepared prepared;
  Decision decision;
  prepare({&request, 1}, &prepared);
  self.decide_fully({request, prepared, self.desk_->selector, now, decision, true,
                     self.waits_.verdicts_of(wait)});
  cancel(wait);
  return decision;
}

void Decider::cancel(WaitId wait) {
  inside(*this).waits_.end(wait);
  --waiting_;
}

void Decider::on_response(const Ticket& ticket, uint16_t status, std::string_view /*response_head*/,
                          base::Now now) {
  Worker& self = inside(*this);
  for (const limit::Ticket& entry : std::bit_cast<TicketEntries>(ticket)) {
    if (entry.cost == 0) break;
    const auto charging = self.book_->charging_statuses.find(entry.quota);
    if (charging == self.book_->charging_statuses.end()) continue;
    const std::vector<uint16_t>& statuses = charging->second;
    if (std::find(statuses.begin(), statuses.end(), status) != statuses.end())
      self.core_.charge(entry, now);
  }
}

void Decider::on_end(const Ticket& ticket, base::Now now) {
  Worker& self = inside(*this);
  for (const limit::Ticket& entry : std::bit_cast<TicketEntries>(ticket)) {
    if (entry.cost == 0) break;
    if (!self.book_->charging_statuses.contains(entry.quota)) self.core_.release(entry, now);
  }
}

std::span<const std::string> Decider::cost_headers() const {
  return inside(*this).book_->cost_headers;
}

void Decider::arm_wakeup() { inside(*this).doorbell_.arm(); }
int Decider::wake_descriptor() const { return inside(*this).doorbell_.descriptor(); }

size_t Decider::render_reply(const Reply& reply, std::span<char, max_reply_bytes> out) const {
  return inside(*this).book_->replies.render(reply, out);
}

size_t Decider::render_quota(const Reply& reply, std::string_view response_head,
                             std::span<char, max_reply_bytes> out) const {
  return inside(*this).book_->replies.render_quota(reply, response_head, out);
}

}  // namespace headgate::policy
