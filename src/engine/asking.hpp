#pragma once

#include <utility>

#include "context.hpp"

namespace headgate::engine {

namespace detail {

/// False if the connection was not paused for a decision.
[[gnu::noinline]] inline bool take_awaited_decision(Context& cx, Connection& c,
                                                    const policy::Request& request,
                                                    policy::Decision& decision) {
  Work* work = cx.extras.work_of(c);
  const Pause ended = work == nullptr ? Pause::none : std::exchange(work->pause, Pause::none);
  if (ended == Pause::granted) {
    decision = work->decision;
    decision.verdict = policy::Verdict::allow;
  } else if (ended == Pause::answered) {
    decision = cx.decider.resume(request, work->decision.wait, cx.now);
  }
  return ended >= Pause::granted;
}

[[gnu::noinline]] inline void await_decision(Context& cx, Connection& c, const Packet& packet,
                                             const policy::Decision& decision) {
  Work& work = cx.work(c, packet, Side::outside);
  cx.extras.stop_counting_request(work);
  work.decision = decision;
  work.pause = decision.verdict == policy::Verdict::delay ? Pause::for_turn : Pause::for_redis;
}

}  // namespace detail

/// Gets the policy's decision: `allow` or `refuse`. False means that the connection is now paused,
/// and the caller must hold the packet first in its queue. It is asked again when the pause ends.
inline bool ask(Context& cx, Connection& c, const Packet& packet, policy::Request& request,
                const policy::Prepared* prepared, policy::Decision& decision) {
  request.cookie = cx.table.index_of(c);
  request.proven = c.proven;
  request.may_hold = cx.held.available() > 0;

  if (c.anchor == flow::none || !detail::take_awaited_decision(cx, c, request, decision)) {
    if (prepared != nullptr) {
      cx.decider.decide(request, *prepared, cx.now, decision);
    } else {
      decision = cx.decider.decide(request, cx.now);
    }
  }

  if (decision.verdict == policy::Verdict::allow) return true;
  if (cx.watching) {
    decision.has_ticket = decision.has_ticket && decision.verdict == policy::Verdict::delay;
    decision.verdict = policy::Verdict::allow;
    return true;
  }
  if (decision.verdict == policy::Verdict::refuse) return true;
  detail::await_decision(cx, c, packet, decision);
  return false;
}

}  // namespace headgate::engine
