#include "headgate/jwt/verified_tokens.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace headgate::jwt {
namespace {

constexpr size_t words_for(size_t claim_bytes) {
  return (sizeof(VerifiedToken) + claim_bytes + 7) / 8;
}

}  // namespace

// Twice the places, so that few lines are asked to hold more tokens than they can.
VerifiedTokens::VerifiedTokens(size_t capacity)
    : lines_(capacity / 4 + 1, base::Paging::on_use),
      ring_(std::min<size_t>(capacity * words_for(40) + words_for(max_token_bytes), UINT32_MAX),
            base::Paging::on_use) {}

void VerifiedTokens::add(const TokenCheck& answer) {
  const size_t words = words_for(answer.size);
  if (next_word_ + words > ring_.size()) next_word_ = 0;

  // Its own earlier place goes first, then one that is empty or out of date, then the first to end.
  const auto worth = [&](const Place& place) -> int64_t {
    if (place.tag == 0) return -1;
    const VerifiedToken& held = at(place);
    if (held.id == answer.id) return -2;
    return tag_of(held.id) == place.tag ? held.expires : 0;
  };
  *std::ranges::min_element(line_of(answer.id), {}, worth) = {tag_of(answer.id),
                                                              static_cast<uint32_t>(next_word_)};
  auto* bytes = reinterpret_cast<char*>(&ring_[next_word_]);
  base::store(bytes, VerifiedToken{answer.id, answer.key_serial, answer.not_before, answer.expires,
                                   answer.size});
  std::memcpy(bytes + sizeof(VerifiedToken), answer.bytes.data(), answer.size);
  next_word_ += words;
}

}  // namespace headgate::jwt
