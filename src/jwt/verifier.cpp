#include "headgate/jwt/verifier.hpp"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <tuple>
#include <utility>

#include "headgate/base/bytes.hpp"

namespace headgate::jwt {
namespace {

/// The time that a bad token takes is charged this many times over. So a flood gets a quarter of
/// the thread's time, after a burst of `bad_token_credit`.
constexpr int bad_token_weight = 4;
constexpr base::Duration bad_token_credit = std::chrono::milliseconds(100);
/// Bounds the charge for one token, during which the thread may have been preempted.
constexpr base::Duration longest_check = std::chrono::milliseconds(20);
constexpr size_t max_parked = 1024;

void write_answer(const Verification& result, TokenCheck& check) {
  check.fault = result.fault;
  check.key_serial = result.key_serial;
  check.not_before = result.not_before;
  check.expires = result.expires;
  check.size = 0;
  // Each claim needs room for its length, also after those before it have taken the rest.
  size_t room = check.bytes.size() - 2 * result.claims.size();
  for (const std::string& claim : result.claims) {
    const auto size = static_cast<uint16_t>(claim.size() <= room ? claim.size() : 0);
    base::store(&check.bytes[check.size], size);
    claim.copy(check.bytes.data() + check.size + 2, size);
    check.size += 2 + size;
    room -= size;
  }
}

void prepare_thread(const char* name) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  pthread_setname_np(pthread_self(), name);
}

}  // namespace

Verifier::Verifier(const config::Jwt& settings, std::vector<std::string> claims,
                   const Verifier* earlier)
    : expected_{settings.issuer, settings.audience, std::move(claims)},
      keys_(settings, earlier != nullptr ? &earlier->keys_ : nullptr) {}

Verifier::~Verifier() {
  server_.request_stop();
  doorbell_.ring();
}

TokenQueue& Verifier::add_queue(base::Doorbell& asker) {
  TokenQueue& queue = queues_.emplace_back();
  queue.asker = &asker;
  return queue;
}

void Verifier::start() {
  if (server_.joinable()) return;
  server_ = std::jthread([this](const std::stop_token& stop) {
    prepare_thread("hg-tokens");
    serve(stop);
  });
  follower_ = std::jthread([this](const std::stop_token& stop) {
    prepare_thread("hg-token-keys");
    keys_.follow(stop, [this] { doorbell_.ring(); });
  });
}

Verification Verifier::verify_check(const TokenCheck& check) const {
  return verify({check.bytes.data(), check.size}, *keys_.keys(), expected_, check.unix_time);
}

void Verifier::answer_now(TokenCheck& check) {
  if (keys_.is_unloaded()) keys_.load();
  write_answer(verify_check(check), check);
}

void Verifier::serve(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (serve_round()) continue;
    doorbell_.arm();
    if (serve_round() || stop.stop_requested()) continue;
    const auto has_patient = [](const TokenQueue& queue) { return queue.patient.size() != 0; };
    pollfd bell{doorbell_.descriptor(), POLLIN, 0};
    poll(&bell, 1, std::ranges::any_of(queues_, has_patient) ? 1 : -1);
  }
}

/// Takes at most one token from each worker. False if there was none.
bool Verifier::serve_round() {
  const bool has_new_keys = !parked_.empty() && parked_.front().attempts != keys_.attempts();
  if (has_new_keys) {
    answer(*parked_.front().queue, parked_.front().index, false);
    parked_.pop_front();
  }
  bool has_worked = has_new_keys;
  for (TokenQueue& queue : queues_) {
    uint32_t index = 0;
    if (queue.urgent.pop(index) ||
        (std::chrono::steady_clock::now() >= patient_from_ && queue.patient.pop(index))) {
      answer(queue, index, true);
      has_worked = true;
    }
  }
  return has_worked;
}

void Verifier::answer(TokenQueue& queue, uint32_t index, bool may_park) {
  TokenCheck& check = queue.checks[index];
  const uint64_t attempts = keys_.attempts();
  const base::Instant start = std::chrono::steady_clock::now();
  const Verification result = verify_check(check);
  if (result.fault != Fault::none) {
    const base::Instant end = std::chrono::steady_clock::now();
    const base::Duration charge = bad_token_weight * std::min(end - start, longest_check);
    // The debt is bounded, so that a flood on the urgent queue does not outlast itself.
    patient_from_ =
        std::min(std::max(patient_from_, end - bad_token_credit) + charge, end + charge);
  }
  // The first token of a new key should not be refused for having come before the key did.
  if (result.fault == Fault::unknown_key && may_park &&
      (keys_.hurry() || attempts != keys_.attempts()) && !check.is_suspect &&
      parked_.size() < max_parked) {
    parked_.push_back({&queue, index, attempts});
    return;
  }
  write_answer(result, check);
  std::ignore = queue.answered.push(index);  // It has room for every check.
  queue.asker->ring();
}

}  // namespace headgate::jwt
