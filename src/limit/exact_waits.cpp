// The part of a core that waits for the store.

#include "exact_waits.hpp"

#include <algorithm>
#include <utility>

#include "account.hpp"
#include "headgate/limit/core.hpp"
#include "key_table.hpp"

namespace headgate::limit {
namespace {

/// The serial number from which `count` parts are free.
std::optional<uint32_t> find_room(ExactWaits& waits, uint32_t count) {
  uint32_t first = waits.next;
  // A few slow waits are stepped over; a long run of them means that the ring is full.
  for (uint32_t serial = first; serial - waits.next < 64 + count; ++serial) {
    if (waits.at(serial).in_use) {
      first = serial + 1;
    } else if (serial - first + 1 == count) {
      return first;
    }
  }
  return std::nullopt;
}

Call call_about(KeyTable& table, const Question& question, base::Now now) {
  const Key& key = question.key;
  Call call = call_for(*question.quota, {}, key.hash, now);
  call.op = question.charge ? Call::Op::take : Call::Op::peek;
  call.use = question.cost;
  const Account account = Account::find(table, key.hash, now);
  if (account && account.share() != nullptr && account.share()->named) {
    call.name = account.share()->name;
    if (&account.quota() == question.quota) account.add_seed(call);
  } else if (key.name != nullptr) {
    call.name = key.name(key.context);
    call.variant = variant_to_inherit(*question.quota);
  }
  return call;
}

/// Charges under two limits of one rule and key.
bool are_one_list(const Question& a, const Question& b) {
  return a.charge && b.charge && a.key.hash != b.key.hash &&
         variant_hash(a.key.hash, a.quota->spec.variant) ==
             variant_hash(b.key.hash, b.quota->spec.variant);
}

}  // namespace

bool Core::send(Call call) {
  call.origin.exact = true;
  call.origin.worker = worker_.waits.worker;
  if (!worker_.waits.calls.push(call)) return false;
  table_.wake();
  return true;
}

void Core::send_refund(ExactReply& reply) {
  if (reply.is != ExactReply::Is::admitted || reply.charged == 0) return;
  Call call = call_for(table_.quotas[reply.quota], reply.name, reply.hash, {});
  call.op = Call::Op::refund;
  call.use = std::exchange(reply.charged, 0);
  call.stamp_us = reply.stamp_us;
  if (!send(call)) worker_.events[Event::exact_full].add();
}

std::optional<WaitId> Core::ask(std::span<const Question> questions, uint32_t cookie,
                                base::Now now) {
  ExactWaits& waits = worker_.waits;
  const auto count = static_cast<uint32_t>(questions.size());
  const size_t size = waits.parts.size();
  const auto crowded = [&](const Question& question) {
    return waits.of_key(question.key.hash) * 4 >= size;
  };
  // The other half of the ring of calls is kept for refunds.
  const bool fits = waits.calls.size() + count <= size && std::ranges::none_of(questions, crowded);
  const std::optional<uint32_t> first = fits ? find_room(waits, count) : std::nullopt;
  if (!first) {
    worker_.events[Event::exact_full].add();
    return std::nullopt;
  }

  const int64_t deadline_ns = to_ns(now) + table_.store.timeout_ns.load(std::memory_order_relaxed);
  if (waits.unwoken++ == 0) waits.oldest = *first;
  waits.next = *first;
  size_t joined = 0;
  for (const Question& question : questions) {
    Call call = call_about(table_, question, now);
    call.with_next = ++joined < max_joined_calls && &question != &questions.back() &&
                     are_one_list(question, (&question)[1]);
    if (!call.with_next) joined = 0;
    call.origin.serial = waits.next++;
    waits.at(call.origin.serial) = {
        .reply = {.hash = question.key.hash, .serial = call.origin.serial},
        .in_use = true,
        .first = *first,
        .size = count,
        .awaited = count,
        .cookie = cookie,
        .deadline_ns = deadline_ns};
    ++waits.of_key(question.key.hash);
    send(call);
  }
  return first;
}

std::optional<uint32_t> Core::next_woken(base::Now now) {
  ExactWaits& waits = worker_.waits;
  ExactReply reply;
  while (waits.replies.pop(reply)) {
    ExactWaits::Part* part = waits.live(reply.serial);
    if (part == nullptr || waits.at(part->first).awaited == 0) {
      send_refund(reply);  // Its request was cancelled, or decided without it.
      continue;
    }
    part->reply = reply;
    if (ExactWaits::Part& first = waits.at(part->first); --first.awaited == 0) {
      --waits.unwoken;
      return first.cookie;
    }
  }
  for (; waits.unwoken > 0; ++waits.oldest) {
    ExactWaits::Part* part = waits.live(waits.oldest);
    if (part == nullptr || part->first != waits.oldest || part->awaited == 0) continue;
    if (to_ns(now) < part->deadline_ns) break;
    part->awaited = 0;
    --waits.unwoken;
    return part->cookie;
  }
  return std::nullopt;
}

Outcome Core::resume(WaitId wait, const Question& question, base::Now now) {
  ExactWaits& waits = worker_.waits;
  const ExactWaits::Part* first = waits.live(wait);
  for (uint32_t serial = wait; first != nullptr && serial - wait < first->size; ++serial) {
    ExactWaits::Part& part = waits.at(serial);
    if (part.reply.hash != question.key.hash) continue;
    const base::Duration until_ready(std::max<int64_t>(part.reply.ready_ns - to_ns(now), 0));
    if (part.reply.is == ExactReply::Is::admitted) {
      if (!std::exchange(part.collected, true)) {
        keep_own_log(*question.quota, question.key.hash, part.reply.charged, now);
      }
      return {until_ready, Outcome::Status::admitted, Outcome::Source::store, serial};
    }
    if (part.reply.is == ExactReply::Is::refused) {
      return {std::max(until_ready, base::Duration(1)), Outcome::Status::refused};
    }
    worker_.events[Event::exact_timeout].add();
    return unanswered(question, now);
  }
  return decide(question, now, false);
}

Outcome Core::unanswered(const Question& question, base::Now now) {
  return decide(question, now, true);
}

void Core::end_wait(WaitId wait) {
  ExactWaits& waits = worker_.waits;
  const ExactWaits::Part* first = waits.live(wait);
  if (first == nullptr) return;
  if (first->awaited > 0) --waits.unwoken;
  for (uint32_t serial = wait; serial - wait < first->size; ++serial) {
    ExactWaits::Part& part = waits.at(serial);
    if (!part.collected) send_refund(part.reply);
    part.in_use = false;
    --waits.of_key(part.reply.hash);
  }
}

void Core::set_doorbell(base::Doorbell& doorbell) { worker_.waits.doorbell = &doorbell; }

bool Core::waiting() const { return worker_.waits.unwoken > 0; }

}  // namespace headgate::limit
