#include "tracker.hpp"

namespace headgate::engine {

[[gnu::noinline]] void Tracker::settle_fully(Connection& c) {
  if (c.has(flow::held_frames) && !held_.is_opening(c)) {
    server_.drain(c);
    client_.drain(c);
  }
  lifecycle_.tidy(c);
}

/// The caller settles it, which reads the held frames again.
void Tracker::resume(Connection& c) {
  held_.end_pause(c);
  if (held_.is_opening(c)) done(opening_.admit(c, held_.pop(c, Side::outside)));
}

void Tracker::on_wake(Connection& c) {
  splicer_.on_wake(c);
  if (const auto silence = sources_.on_wake(c); silence != SourceCheck::Silence::nothing) {
    while (silence == SourceCheck::Silence::pass_unread && held_.front(c, Side::outside)) {
      env_.count_unread(c, Uninspected::midstream);
      done(env_.outbox.send(Side::inside, held_.pop(c, Side::outside)));
    }
    return lifecycle_.forget(c);
  }
  if (env_.is_due(c, held_.deadline(c))) {
    held_.pause(c) == Pause::for_turn ? resume(c) : client_.give_up_held(c);
  }
  if (env_.is_due(c, bytes_.deadline(c)) && !held_.is_deciding(c)) {
    requests_.give_up_head(c, Event::head_timed_out);
  }
  settle_fully(c);
}

void Tracker::run_deadlines() {
  while (const auto cookie = env_.decider.next_woken(env_.now)) {
    resume(env_.table[*cookie]);
    settle_fully(env_.table[*cookie]);
  }
  while (env_.deadlines.first() <= env_.now.mono) {
    const flow::Index due = env_.deadlines.first_record();
    env_.deadlines.set(due, base::never);
    on_wake(env_.table[due]);
  }
  if (env_.now.mono >= eviction_.next_expiry()) eviction_.expire_some();
}

void Tracker::make_room() {
  eviction_.make_room();
  while (Connection* c = bytes_.next_to_evict()) {
    requests_.give_up_head(*c, Event::head_evicted);
    lifecycle_.tidy(*c);
  }
}

void Tracker::reset_changed() {
  splicer_.stop_changing();
  for_each_connection([&](Connection& c) {
    if (c.offset == 0 || c.retention() == Retention::closed) return;
    lifecycle_.abort(c);
    lifecycle_.tidy(c);
  });
}

void Tracker::release_held() {
  for_each_connection([&](Connection& c) {
    if (!c.has(flow::held_frames)) return;
    if (env_.watching) client_.give_up_held(c);
    if (held_.pause(c) == Pause::for_turn) {  // It has been charged, and must not be again.
      resume(c);
      if (c.id != 0) client_.drain(c);
    }
    while (c.offset == 0 && c.refusal() == RefusalState::none && held_.front(c, Side::outside)) {
      done(env_.outbox.send(Side::inside, held_.pop(c, Side::outside)));
    }
    held_.drop_all(c, Side::outside, Drop::out_of_order);
    // The client has what was copied, and may acknowledge it.
    if (held_.front(c, Side::inside) != nullptr && held_.has_copies(c)) responses_.lose(c);
    held_.drop_all(c, Side::inside, Drop::out_of_order);
    lifecycle_.tidy(c);
  });
}

void Tracker::end_all() {
  for_each_connection([&](Connection& c) { lifecycle_.strip(c); });
}

std::string_view Tracker::broken_invariant(const Connection& c) const {
  const bool is_unchecked = c.source() == SourceProof::unchecked;
  const bool is_live = !c.backend_gone();
  // Until then, `server_read` and `server_sent` may hold the numbers of two SYN cookies.
  const bool has_one_start = c.server_spoke || c.source() == SourceProof::proven;
  const std::initializer_list<std::pair<bool, std::string_view>> faults{
      {c.refusal() == RefusalState::aborting && env_.deadlines.first() > env_.now.mono,
       "an abort was not carried out"},
      {!c.has(flow::endpoints) && (c.offset != 0 || !c.has_only(flow::open_ticket | flow::pick_up |
                                                                flow::pending_responses)),
       "it may need a segment of ours, and its ends are not known"},
      {after(c.client_acked, c.client_read) && is_live, "unread bytes are acknowledged"},
      {c.responses() == Responses::followed && is_live && has_one_start &&
           after(c.server_read, c.server_sent),
       "responses are read past their end"},
      {c.has(flow::edits) && c.offset == 0, "a stream is changed without an offset"},
      {c.offset != 0 && (!c.server_seen() || c.offset < 1U << 30 || c.offset >= 1U << 31),
       "its offset would not make an untranslated segment unacceptable"},
      {is_unchecked && !env_.watching &&
           (c.awaited > 0 || c.is_refusing() || c.refusal() == RefusalState::replied ||
            c.has(flow::unfinished_head) || c.has(flow::pick_up) || c.has(flow::edits)),
       "a request was read from an unchecked source"},
      {c.has(flow::probe) && !is_unchecked, "the server is probed for no reason"},
      {(c.source() == SourceProof::proven) !=
               (c.retention() != Retention::half_open && c.retention() != Retention::unproven) &&
           c.retention() != Retention::closed,
       "it is on the wrong list for eviction"},
      {!is_live && c.refusal() != RefusalState::aborting &&
           (!c.has_only(flow::endpoints) || c.copied != flow::no_index || c.offset != 0),
       "it keeps state after the backend's reset"},
      {c.has(flow::unfinished_head) && (!c.is_read() || c.place() == StreamPlace::lost),
       "it has an unfinished head that is not being read"},
      {c.place() == StreamPlace::lost && !c.request_body.done(), "it skips a body at a lost place"},
      {held_.pause(c) != Pause::none && (!held_.is_paused(c) || !held_.front(c, Side::outside)),
       "it is paused for nothing"},
      {c.has(flow::held_frames) && !held_.front(c, Side::outside) && !held_.front(c, Side::inside),
       "it keeps an empty queue"},
  };
  for (const auto& [is_broken, what] : faults) {
    if (is_broken) return what;
  }
  return {};
}

std::string_view Tracker::broken_invariant() const {
  std::string_view broken;
  for_each_connection([&](const Connection& c) {
    if (broken.empty()) broken = broken_invariant(c);
  });
  if (env_.table.size() == 0 && (held_.size() > 0 || responses_.tickets() > 0)) {
    return "a frame or a ticket outlives its connection";
  }
  return broken;
}

}  // namespace headgate::engine
