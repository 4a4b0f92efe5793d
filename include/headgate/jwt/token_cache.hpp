#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/counter.hpp"
#include "headgate/base/hash.hpp"
#include "headgate/base/time.hpp"
#include "headgate/jwt/verified_tokens.hpp"
#include "headgate/jwt/verifier.hpp"

namespace headgate::jwt {

struct TokenCounts {
  base::Counter verified;
  base::Counter rejected;
  base::Counter over_budget;  ///< There was no room to ask about it.
  base::Counter timed_out;
};

/// What one worker knows of tokens, and its questions to the verifier. Nothing in it allocates or
/// waits, unless it was made without a queue.
class TokenCache {
 public:
  /// A request waits no longer than this for the verifier.
  static constexpr base::Duration timeout = std::chrono::seconds(1);

  struct Lookup {
    const VerifiedToken* token = nullptr;  ///< Null unless it is valid now.
    bool pending = false;
    bool is_unchecked = false;  ///< There was no room to ask, or the answer is overdue.
  };

  /// Without a queue, find() verifies a new token itself.
  TokenCache(Verifier& verifier, TokenQueue* queue, size_t capacity, const base::Hasher& hasher,
             TokenCounts& counts);

  /// Sets the time, and takes the verifier's answers and any change of keys. Until the next call,
  /// a token that find() has called valid stays so. True if any answer came.
  bool advance(base::Now now);

  [[nodiscard]] uint64_t id_of(std::string_view token) const { return hasher_.text(token); }
  [[nodiscard]] const VerifiedTokens& verified() const { return verified_; }

  /// A new token is sent to the verifier, on the account of `client`. Only then is its text needed,
  /// which `text()` gives.
  template <class Text>
  Lookup find(uint64_t id, base::Address client, Text text) {
    const VerifiedToken* known = verified_.find(id);
    if (known == nullptr || !is_in_force(known->key_serial)) [[unlikely]]
      return find_unverified(text(), id, client);
    return {is_timely(*known) ? known : nullptr};
  }
  /// For a token that find() has called pending.
  [[nodiscard]] bool is_pending(uint64_t id) const;

 private:
  /// A token may be this much younger than the clock says, since its issuer's may be ahead.
  static constexpr uint32_t clock_skew_s = 5;

  /// A token that is being verified, or was rejected. These are kept apart, so that they never
  /// push a verified token out.
  struct Unverified {
    uint64_t id = 0;
    base::Instant due;  // When it times out, or may be asked about again.
    bool is_asked = false;
  };
  using Line = std::array<Unverified, 4>;

  /// Clients share these by the hash of their address.
  struct Account {
    base::Instant clean_at;  // Each bad token puts it off.
    uint32_t in_flight = 0;
  };

  [[nodiscard]] bool is_in_force(uint32_t serial) const {
    return serials_[serial % serials_.size()] == serial;
  }
  [[nodiscard]] bool is_timely(const VerifiedToken& token) const {
    return unix_time_ < token.expires && unix_time_ + clock_skew_s >= token.not_before;
  }
  Lookup find_unverified(std::string_view token, uint64_t id, base::Address client);
  Lookup verify_here(std::string_view token, uint64_t id);
  bool ask(std::string_view token, uint64_t id, base::Address client);
  void fill(TokenCheck& check, std::string_view token, uint64_t id) const;
  void take(const TokenCheck& answer);
  [[nodiscard]] const Unverified* find_entry(uint64_t id) const;
  Unverified& entry_for(uint64_t id);

  VerifiedTokens verified_;
  uint32_t unix_time_ = 0;
  base::Hasher hasher_;
  KeySource::Serials serials_{};
  uint64_t serials_version_ = 0;
  base::Instant now_;

  Verifier& verifier_;
  TokenQueue* queue_;
  TokenCounts& counts_;
  std::unique_ptr<TokenCheck> own_check_;
  std::vector<Line> unverified_;
  std::vector<Account> accounts_;
  std::vector<uint32_t> free_checks_;
  uint32_t suspects_in_flight_ = 0;
};

}  // namespace headgate::jwt
