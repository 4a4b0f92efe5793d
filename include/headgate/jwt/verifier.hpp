#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

#include "headgate/base/doorbell.hpp"
#include "headgate/config/jwt.hpp"
#include "headgate/jwt/key_source.hpp"
#include "headgate/jwt/token_queue.hpp"

namespace headgate::jwt {

/// Verifies the tokens of all workers on a thread of its own, and follows the keys on another.
class Verifier {
 public:
  /// Throws base::BadInput for a bad key file. `earlier` is the one that a reload replaces.
  Verifier(const config::Jwt& settings, std::vector<std::string> claims, const Verifier* earlier);
  ~Verifier();

  /// One for each worker, before start(). `asker` is rung after each answer.
  TokenQueue& add_queue(base::Doorbell& asker);
  /// Starts the threads, once. They run where the caller may.
  void start();
  /// After a push to a queue.
  void wake() { doorbell_.ring(); }

  /// Answers on the caller's thread, for a replay or an operator's question. It may fetch the keys.
  void answer_now(TokenCheck& check);

  [[nodiscard]] const KeySource& keys() const { return keys_; }

 private:
  /// A token that waits for the keys to be read again.
  struct Parked {
    TokenQueue* queue;
    uint32_t index;
    uint64_t attempts;  // Of the key source, before the token was tried.
  };

  void serve(const std::stop_token& stop);
  bool serve_round();
  void answer(TokenQueue& queue, uint32_t index, bool may_park);
  [[nodiscard]] Verification verify_check(const TokenCheck& check) const;

  const Expectation expected_;
  KeySource keys_;
  base::Doorbell doorbell_;
  std::deque<TokenQueue> queues_;

  // The serving thread's.
  std::deque<Parked> parked_;
  base::Instant patient_from_;

  std::jthread server_;
  std::jthread follower_;
};

}  // namespace headgate::jwt
