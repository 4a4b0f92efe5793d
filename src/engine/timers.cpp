#include "timers.hpp"

#include "client_segments.hpp"
#include "eviction.hpp"
#include "lifecycle.hpp"
#include "opening.hpp"
#include "server_stream.hpp"
#include "splicing.hpp"

namespace headgate::engine {
namespace {

using std::chrono::milliseconds;

/// For half-open and closed connections.
constexpr uint32_t brief_ms = 10'000;
/// The longest that a client waits between retransmissions is 120 s.
constexpr uint32_t dropped_ms = 130'000;
/// The usual idle time-out of QUIC.
constexpr uint32_t udp_ms = 30'000;

constexpr uint32_t expiry_step = 256;
constexpr milliseconds longest_round{4'000};
constexpr milliseconds longest_step{100};

void end_pause(Context& cx, Connection& c, Work& work, Pause outcome) {
  work.pause = outcome;
  if (c.phase == Phase::admitting) {
    Packet first = cx.held.pop_front(work.from_client);
    return admit(cx, c, first);
  }
  work.held_deadline = std::max(work.held_deadline, cx.now.mono + milliseconds(brief_ms));
  drain_client(cx, c);
  settle(cx, c);
}

/// What was held for bytes or responses that never came.
void give_up_held(Context& cx, Connection& c, Work& work) {
  if (work.from_server.size > 0) give_up_responses(cx, c, work);
  if (!cx.watching && work.pause == Pause::for_responses && work.from_client.size > 0 &&
      after(cx.held.front(work.from_client).ack, cx.sent_to_client(c))) {
    lose_responses(cx, c);  // The client gets them by another way.
    return drain_client(cx, c);
  }
  if (!cx.watching) {
    cancel_pause(cx, work);
    drop_held(cx, work.from_client, Drop::out_of_order);
    return;
  }
  while (work.from_client.size > 0) {
    if (work.pause == Pause::for_responses) lose_responses(cx, c);
    step_over_gap(cx, c);
  }
}

void on_deadline(Context& cx, Work& work) {
  Connection& c = cx.table[work.connection];
  const base::Instant now = cx.now.mono;
  if (work.resend_at <= now) {
    resend_replies(cx, c, work);
  } else if (work.pause == Pause::for_turn) {
    return end_pause(cx, c, work, Pause::granted);
  } else if (work.holds_frames() && work.held_deadline <= now) {
    give_up_held(cx, c, work);
  } else {
    give_up_request(cx, c, Event::head_timed_out);
  }
  settle(cx, c);
}

bool is_deciding(Context& cx, const Connection& c) {
  const Work* work = cx.extras.work_of(c);
  return work != nullptr && work->deciding();
}

uint32_t idle_limit_ms(const Connection& c, uint32_t configured_ms) {
  if (c.standing < Standing::unproven) return brief_ms;
  if (c.udp) return std::min(udp_ms, configured_ms);
  return c.phase == Phase::dropped ? dropped_ms : configured_ms;
}

}  // namespace

void run_deadlines(Context& cx) {
  while (const auto cookie = cx.decider.next_woken(cx.now)) {
    Connection& c = cx.table[*cookie];
    end_pause(cx, c, *cx.extras.work_of(c), Pause::answered);
  }
  while (cx.extras.first_deadline() <= cx.now.mono) on_deadline(cx, cx.extras.first_due());
}

void wind_down(Context& cx) {
  for (flow::Index index = 1; index <= cx.table.high_water(); ++index) {
    Connection& c = cx.table[index];
    if (c.id == 0 || c.anchor == flow::none) continue;
    Work* work = cx.extras.work_of(c);
    if (work != nullptr && cx.watching) give_up_held(cx, c, *work);
    if (work != nullptr && !c.shifted && c.phase != Phase::refusing) {
      while (work->from_client.size > 0) {
        cx.outbox.send(Side::inside, cx.held.pop_front(work->from_client).frame);
      }
    }
    strip(cx, c);
  }
}

void Expiry::run(Context& cx) {
  const auto idle = std::chrono::ceil<milliseconds>(cx.config->tables.idle);
  const flow::Index entries = cx.table.high_water();
  for (uint32_t n = std::min(expiry_step, entries); n > 0; --n) {
    cursor_ = cursor_ % entries + 1;
    Connection& c = cx.table[cursor_];
    if (c.id != 0 && cx.now_ms - c.seen_at_ms >= idle_limit_ms(c, idle.count()) &&
        !is_deciding(cx, c)) {
      retire(cx, c);
    }
  }
  // Every entry is looked at once in a round.
  const base::Duration round = std::min(idle / 4, longest_round) + milliseconds(1);
  const base::Duration step = round * expiry_step / std::max(entries, 1U);
  next_ = cx.now.mono + std::min<base::Duration>(step, longest_step);
}

}  // namespace headgate::engine
