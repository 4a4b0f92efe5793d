#include "broker.hpp"

#include <algorithm>

namespace headgate::decide {
namespace {

/// For a wait that no Redis time-out bounds, such as a token's verification.
constexpr base::Duration usual_longest_wait = std::chrono::milliseconds(250);

}  // namespace

policy::Request Broker::request_of(const DescribedRequest& call) {
  return {.peer = call.peer,
          .head = &head_,
          .cookie = next_cookie_,
          .port = call.port,
          .proven = true,
          .may_hold = has_room(),
          .from_terminator = true};
}

void Broker::ask(Caller& caller, Protocol protocol, const CallId& id, const DescribedRequest& call,
                 base::Now now) {
  if (call.head.size() > decider_.config().inspect.max_head) {
    return caller.on_answer(id, unreadable(Event::oversized), now);
  }
  if (http::scan_request(call.head, head_) != http::Scan::complete ||
      head_.size != call.head.size()) {
    return caller.on_answer(id, unreadable(Event::malformed), now);
  }
  conclude({&caller, id}, protocol, call, decider_.decide(request_of(call), now), now);
}

RenderedVerdict Broker::unreadable(Event why) {
  using Kind = policy::Reply::Kind;
  count(why);
  return writer_.refusal(
      {.kind = why == Event::oversized ? Kind::head_too_large : Kind::bad_request}, nullptr);
}

void Broker::conclude(const Key& key, Protocol protocol, const DescribedRequest& call,
                      const policy::Decision& decision, base::Now now) {
  const auto& [caller, id] = key;
  if (decision.verdict == policy::Verdict::wait) {
    held_.emplace(key, Held{{},
                            decision.wait,
                            next_cookie_,
                            protocol,
                            call.peer,
                            call.port,
                            std::string(call.head)});
    by_cookie_.emplace(next_cookie_++, key);
    held_bytes_ += call.head.size();
    counters_.waiting.set(held_.size());
    const auto& redis = decider_.config().redis;
    return caller->on_pending(
        id, std::max(usual_longest_wait, redis ? redis->timeout : base::Duration{}));
  }

  ThreadCounters::Verdicts& verdicts = counters_.requests[static_cast<size_t>(protocol)];
  if (decision.verdict != policy::Verdict::refuse) {
    (decision.verdict == policy::Verdict::delay ? verdicts.delayed : verdicts.allowed).add();
    return caller->on_answer(id, writer_.admission(decision, now), now);
  }
  verdicts.refused.add();
  has_refused_ = true;
  RenderedVerdict answer = writer_.refusal(decision.reply, &head_);
  answer.action = decision.action;
  answer.rule = decision.rule;
  caller->on_answer(id, answer, now);
}

bool Broker::take_strikes() {
  if (!std::exchange(has_refused_, false)) return false;
  if (std::exchange(generation_, decider_.generation()) != decider_.generation()) {
    can_ban_ = std::ranges::any_of(decider_.config().rules,
                                   [](const config::Rule& rule) { return rule.ban.has_value(); });
  }
  return can_ban_;
}

void Broker::set_alarm(Caller& caller, const CallId& id, base::Instant when) {
  held_.emplace(Key{&caller, id}, Held{.alarm = when});
  alarms_.emplace(when, Key{&caller, id});
  counters_.waiting.set(held_.size());
}

Broker::Held Broker::take(HeldCalls::iterator place) {
  Held held = std::move(place->second);
  if (held.alarm) {
    alarms_.erase({*held.alarm, place->first});
  } else {
    by_cookie_.erase(held.cookie);
  }
  held_.erase(place);
  held_bytes_ -= held.head.size();
  counters_.waiting.set(held_.size());
  return held;
}

void Broker::abandon(Caller& caller, const CallId& id) {
  const auto place = held_.find({&caller, id});
  if (place == held_.end()) return;
  if (const Held held = take(place); !held.alarm) decider_.cancel(held.wait);
  count(Event::abandoned);
}

void Broker::abandon_all(Caller& caller) {
  for (;;) {
    const auto place = held_.lower_bound({&caller, {}});
    if (place == held_.end() || place->first.first != &caller) return;
    abandon(caller, CallId(place->first.second));
  }
}

Caller* Broker::next_woken(base::Now now) {
  if (!alarms_.empty() && alarms_.begin()->first <= now.mono) {
    const Key key = alarms_.begin()->second;
    take(held_.find(key));
    key.first->on_alarm(key.second);
    return key.first;
  }
  const std::optional<uint32_t> cookie = decider_.next_woken(now);
  if (!cookie) return nullptr;
  const Key key = by_cookie_.at(*cookie);
  const Held held = take(held_.find(key));
  const DescribedRequest call{held.peer, held.port, held.head};
  http::scan_request(call.head, head_);
  conclude(key, held.protocol, call, decider_.resume(request_of(call), held.wait, now), now);
  return key.first;
}

base::Instant Broker::next_deadline() const {
  return std::min(decider_.next_deadline(), alarms_.empty() ? base::never : alarms_.begin()->first);
}

}  // namespace headgate::decide
