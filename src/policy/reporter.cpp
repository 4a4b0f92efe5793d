#include "reporter.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace headgate::policy {
namespace {

constexpr uint32_t samples_per_tick = 256;

using KeyBuffer = std::array<char, max_key_text_bytes>;

/// Without the key, which takes time to spell.
Record record_of(const Evaluation& e, const RuleResult& result) {
  const Decision& decision = e.decision;
  Record record{.unix_time = e.now.since_epoch(),
                .client = e.prepared.client.without_nat64(),
                .verdict = decision.verdict,
                .kind = e.request.kind};
  if (decision.verdict == Verdict::delay) record.delay = decision.release_at - e.now.mono;
  if (decision.verdict == Verdict::refuse) {
    record.rule = decision.rule;
    record.retry_after = decision.reply.retry_after;
  }
  if (result.hit != nullptr) {
    const Allowance& allowance = *result.hit->allowance;
    if (allowance.plan != nullptr) record.plan = allowance.plan->name;
    if (allowance.dry_run && result.verdict == Verdict::refuse) {
      record.dry_run = true;
      record.rule = allowance.rule->settings.name;
      record.retry_after = whole_seconds(result.wait());
    }
  }
  if (e.request.kind == Request::Kind::handshake) record.host = e.request.hello->server_name();
  if (e.request.kind == Request::Kind::http) {
    const http::RequestHead& head = *e.request.head;
    record.method = head.method;
    record.host = head.host;
    record.target = head.target.substr(0, head.target.find('?'));
  }
  return record;
}

std::string_view spell_key(const Evaluation& e, const Hit* hit, std::span<char> out) {
  return hit != nullptr ? e.finder.spell_key(e.request, e.prepared.client, *hit, out) : "";
}

class HitKeys final : public KeyNames {
 public:
  explicit HitKeys(const Evaluation& e) : e_(e) {}

  [[nodiscard]] std::string text(const RuleOutcome& outcome) const override {
    const Hit& hit = *std::ranges::find_if(e_.hits, [&](const Hit& one) {
      return one.allowance->rule->index == outcome.rule && one.key == outcome.key_id;
    });
    if (hit.basis == Hit::Basis::missing) return "(no key)";
    const KeyReader& reader = hit.allowance->rule->reader(hit.basis);
    return reader.describe(
        reader.copy(e_.finder.reader().read(e_.request, e_.prepared.client), hit.variant));
  }

 private:
  const Evaluation& e_;
};

}  // namespace

Reporter::Reporter(Telemetry& telemetry, Options options)
    : telemetry_(telemetry),
      options_(std::move(options)),
      request_sampler_(samples_per_tick),
      other_sampler_(samples_per_tick),
      refusal_sampler_(samples_per_tick),
      random_(options_.seed) {}

void Reporter::use(const Rulebook& book, Scratch& scratch) {
  book_ = &book;
  scratch_ = &scratch;
  logs_refusals_ = book.config->decision_log.has_value();
}

void Reporter::tick(base::Instant now) {
  if (now < next_tick_) return;
  next_tick_ = now + Telemetry::tick;
  for (Sampler* sampler : {&request_sampler_, &other_sampler_, &refusal_sampler_}) sampler->tick();
}

void Reporter::count_objections(const Evaluation& e, const RuleResult& decisive) {
  const CompiledRule* struck = nullptr;
  e.for_each_hit([&](const Hit& hit, std::span<const Attempt> attempts) {
    const Allowance& allowance = *hit.allowance;
    const RuleResult result = &hit == decisive.hit ? decisive : result_of(hit, attempts);
    RuleCounters& counters = allowance.counters[options_.worker];
    if (result.verdict == Verdict::delay && e.decision.verdict != Verdict::refuse)
      counters.delayed.add();
    if (result.verdict != Verdict::refuse) return;
    counters.refused.add();
    if (allowance.dry_run) {
      counters.dry_run_refused.add();
    } else if (allowance.rule->settings.ban &&
               std::exchange(struck, allowance.rule) != allowance.rule) {
      strike(e, result);
    }
    if (logs_refusals_ && (allowance.dry_run || &hit == decisive.hit)) log(e, result);
  });
}

void Reporter::log_block(const Evaluation& e) {
  if (logs_refusals_) log(e, {});
}

[[gnu::noinline]] void Reporter::strike(const Evaluation& e, const RuleResult& result) {
  using Source = limit::Outcome::Source;
  if (!e.request.proven || book_->trusted.contains(e.prepared.client)) return;
  // A full table or a silent store is not this client's doing.
  const Source source =
      result.attempt != nullptr ? result.attempt->outcome.source : Source::nowhere;
  if (source == Source::overflow || source == Source::outage) return;
  if (result.hit->plan_is == Hit::PlanIs::guessed) return;
  if (!telemetry_.strikes.push({e.prepared.client, e.now.mono, result.hit->allowance->rule->id})) {
    telemetry_.events[Event::strike_lost].add();
  }
  if (options_.on_strike) options_.on_strike(e.now);
}

[[gnu::noinline]] void Reporter::log(const Evaluation& e, const RuleResult& result) {
  if (refusal_sampler_.picks()) {
    refusal_sampler_.take(random_());
    KeyBuffer key;
    Record record = record_of(e, result);
    record.key = spell_key(e, result.hit, key);
    if (telemetry_.refusals.push(StoredRecord(record))) return;
  }
  telemetry_.events[Event::refusal_not_logged].add();
}

/// The sketches are estimates, and a sample that finds no room only lowers them.
[[gnu::noinline]] void Reporter::sample(const Evaluation& e, Sampler& sampler) {
  const uint32_t weight = sampler.take(random_());
  if (has_observer()) return;
  if (e.request.kind == Request::Kind::http) {
    std::ignore =
        telemetry_.clients.push({e.prepared.client, weight, e.decision.verdict == Verdict::refuse});
  }
  e.for_each_hit([&](const Hit& hit, std::span<const Attempt> attempts) {
    if (hit.basis == Hit::Basis::missing) return;
    KeySample sample{.rule_id = hit.allowance->rule->id,
                     .weight = weight,
                     .refused = result_of(hit, attempts).verdict == Verdict::refuse};
    KeyBuffer key;
    sample.size = spell_key(e, &hit, key).copy(sample.text.data(), sample.text.size());
    std::ignore = telemetry_.keys.push(sample);
  });
}

[[gnu::noinline]] void Reporter::show_observer(const Evaluation& e, const RuleResult& decisive) {
  size_t size = 0;
  RuleResult dry_run;
  const Hit* by_plan = nullptr;
  e.for_each_hit([&](const Hit& hit, std::span<const Attempt> attempts) {
    const RuleResult result = result_of(hit, attempts);
    scratch_->outcomes[size++] = {hit.allowance->rule->index, result.verdict, hit.key, hit.cost};
    if (hit.allowance->dry_run) dry_run.add(result);
    if (by_plan == nullptr && hit.allowance->plan != nullptr) by_plan = &hit;
  });
  RuleResult shown = decisive;
  if (e.decision.verdict != Verdict::refuse && dry_run.verdict == Verdict::refuse) shown = dry_run;
  if (shown.hit == nullptr) shown.hit = by_plan;

  KeyBuffer key;
  Record record = record_of(e, shown);
  if (options_.observer->wants_keys()) record.key = spell_key(e, shown.hit, key);
  options_.observer->on_decision(record, {scratch_->outcomes.data(), size}, HitKeys(e));
}

}  // namespace headgate::policy
