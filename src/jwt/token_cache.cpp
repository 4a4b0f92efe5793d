#include "headgate/jwt/token_cache.hpp"

#include <algorithm>
#include <tuple>

namespace headgate::jwt {
namespace {

// A token that no key fits may soon be valid, and any other bad one never will.
constexpr base::Duration retry_unknown_key = std::chrono::milliseconds(250);
constexpr base::Duration retry_other_fault = std::chrono::minutes(1);

// A client is suspect once it has sent more than eight bad tokens, less one for each second since.
constexpr base::Duration bad_token_penalty = std::chrono::seconds(1);
constexpr base::Duration tolerated_penalty = 8 * bad_token_penalty;
constexpr base::Duration longest_penalty = 20 * bad_token_penalty;

// How many tokens may be with the verifier. A client's first few are urgent, and a quarter of the
// queue is kept for those. Suspects get so few places that their wait stays short.
constexpr uint32_t urgent_for_client = 16;
constexpr uint32_t most_for_client = TokenQueue::capacity / 2;
constexpr uint32_t kept_for_urgent = TokenQueue::capacity / 4;
constexpr uint32_t most_for_suspect = 96;
constexpr uint32_t most_for_all_suspects = 128;

}  // namespace

TokenCache::TokenCache(Verifier& verifier, TokenQueue* queue, size_t capacity,
                       const base::Hasher& hasher, TokenCounts& counts)
    : verified_(capacity),
      hasher_(hasher),
      verifier_(verifier),
      queue_(queue),
      counts_(counts),
      unverified_(2 * TokenQueue::capacity) {
  if (queue == nullptr) {
    own_check_ = std::make_unique<TokenCheck>();
    return;
  }
  accounts_.resize(1 << 16);
  free_checks_.reserve(TokenQueue::capacity);
  for (uint32_t index = TokenQueue::capacity; index > 0; --index) free_checks_.push_back(index - 1);
}

bool TokenCache::advance(base::Now now) {
  now_ = now.mono;
  unix_time_ = std::clamp<int64_t>(now.since_epoch() / std::chrono::seconds(1), 0,
                                   UINT32_MAX - clock_skew_s);
  bool any = false;
  for (uint32_t index = 0; queue_ != nullptr && queue_->answered.pop(index); any = true) {
    const TokenCheck& answer = queue_->checks[index];
    take(answer);
    Account& account = accounts_[answer.client];
    --account.in_flight;
    suspects_in_flight_ -= answer.is_suspect ? 1 : 0;
    if (answer.fault != Fault::none) {
      account.clean_at =
          std::min(std::max(account.clean_at, now_) + bad_token_penalty, now_ + longest_penalty);
    }
    free_checks_.push_back(index);
  }
  // After the answers, so that the key of each is known.
  verifier_.keys().copy_serials(serials_version_, serials_);
  return any;
}

void TokenCache::take(const TokenCheck& answer) {
  Unverified& entry = entry_for(answer.id);
  if (entry.is_asked && now_ >= entry.due) counts_.timed_out.add();
  if (answer.fault == Fault::none) {
    counts_.verified.add();
    verified_.add(answer);
    entry = {};
    return;
  }
  counts_.rejected.add();
  const bool may_change =
      answer.fault == Fault::unknown_key || answer.fault == Fault::bad_signature;
  entry = {answer.id, now_ + (may_change ? retry_unknown_key : retry_other_fault)};
}

const TokenCache::Unverified* TokenCache::find_entry(uint64_t id) const {
  const Line& line = unverified_[base::reduce(id, unverified_.size())];
  const auto* entry = std::ranges::find(line, id, &Unverified::id);
  return entry == line.end() ? nullptr : entry;
}

/// Its own, or else the one of its line that is least missed.
TokenCache::Unverified& TokenCache::entry_for(uint64_t id) {
  const auto worth = [&](const Unverified& entry) {
    return std::tuple(entry.id != id, entry.is_asked, entry.due);
  };
  return *std::ranges::min_element(unverified_[base::reduce(id, unverified_.size())], {}, worth);
}

bool TokenCache::is_pending(uint64_t id) const {
  if (const Unverified* entry = find_entry(id)) return entry->is_asked && now_ < entry->due;
  // Another token took its entry, and its answer may be among those to come.
  return free_checks_.size() < TokenQueue::capacity && verified_.find(id) == nullptr;
}

[[gnu::noinline]] TokenCache::Lookup TokenCache::find_unverified(std::string_view token,
                                                                 uint64_t id,
                                                                 base::Address client) {
  if (const Unverified* entry = find_entry(id); entry && (entry->is_asked || now_ < entry->due)) {
    return {.pending = entry->is_asked && now_ < entry->due, .is_unchecked = now_ >= entry->due};
  }
  // An opaque API key in the same header is no reason to hold a request.
  if (token.size() > max_token_bytes || std::ranges::count(token, '.') != 2) return {};
  if (queue_ == nullptr) return verify_here(token, id);
  if (!ask(token, id, client)) {
    counts_.over_budget.add();
    return {.is_unchecked = true};
  }
  entry_for(id) = {id, now_ + timeout, true};
  return {.pending = true};
}

void TokenCache::fill(TokenCheck& check, std::string_view token, uint64_t id) const {
  check.id = id;
  check.unix_time = unix_time_;
  check.size = token.copy(check.bytes.data(), check.bytes.size());
}

TokenCache::Lookup TokenCache::verify_here(std::string_view token, uint64_t id) {
  fill(*own_check_, token, id);
  verifier_.answer_now(*own_check_);
  take(*own_check_);
  verifier_.keys().copy_serials(serials_version_, serials_);
  const VerifiedToken* known = own_check_->fault == Fault::none ? verified_.find(id) : nullptr;
  return {known != nullptr && is_timely(*known) ? known : nullptr};
}

bool TokenCache::ask(std::string_view token, uint64_t id, base::Address client) {
  const base::Address network = client.network();
  const auto number = static_cast<uint32_t>(
      base::reduce(hasher_.words(network.high, network.low), accounts_.size()));
  Account& account = accounts_[number];
  const bool is_suspect = account.clean_at > now_ + tolerated_penalty;
  const bool is_urgent = !is_suspect && account.in_flight < urgent_for_client;
  if (free_checks_.size() <= (is_urgent ? 0 : kept_for_urgent) ||
      account.in_flight >= (is_suspect ? most_for_suspect : most_for_client) ||
      (is_suspect && suspects_in_flight_ >= most_for_all_suspects)) {
    return false;
  }
  const uint32_t index = free_checks_.back();
  free_checks_.pop_back();
  ++account.in_flight;
  suspects_in_flight_ += is_suspect ? 1 : 0;

  TokenCheck& check = queue_->checks[index];
  fill(check, token, id);
  check.client = number;
  check.is_suspect = is_suspect;
  std::ignore =
      (is_urgent ? queue_->urgent : queue_->patient).push(index);  // Each has room for all.
  verifier_.wake();
  return true;
}

}  // namespace headgate::jwt
