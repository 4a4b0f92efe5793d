#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "headgate/jwt/token_cache.hpp"
#include "jwt/signing.hpp"

namespace headgate::jwt {
namespace {

using namespace std::chrono_literals;

std::string token_of(const std::string& subject, const std::string& key = "one",
                     const std::string& more = "") {
  return signing::token(R"({"sub":")" + subject + '"' + more + '}', key,
                        R"({"alg":"HS256","kid":")" + key + "\"}");
}

/// A worker's cache and its verifier, whose threads start when a test first waits for them.
class Cache : public testing::Test {
 protected:
  Cache() {
    publish({"one"});
    verifier_ = std::make_unique<Verifier>(config::Jwt{.keys_file = file},
                                           std::vector<std::string>{"tier", "sub"}, nullptr);
    cache = std::make_unique<TokenCache>(*verifier_, &verifier_->add_queue(doorbell_), 1000,
                                         base::Hasher(1), counts);
    cache->advance(now);
  }
  ~Cache() override { std::filesystem::remove(file); }

  /// Each key is its own name.
  void publish(std::initializer_list<std::string> keys) const {
    std::string list;
    for (const std::string& key : keys) {
      list += list.empty() ? "" : ",";
      list += R"({"kty":"oct","kid":")" + key + R"(","k":")" + signing::base64url(key) + "\"}";
    }
    std::ofstream(file + ".new") << R"({"keys":[)" << list << "]}";
    std::filesystem::rename(file + ".new", file);
  }

  /// The subject, "pending" or "invalid".
  std::string look_up(const std::string& token, uint32_t client = 1) {
    const auto found = cache->find(cache->id_of(token), base::Address::v4(client),
                                   [&] { return std::string_view(token); });
    if (found.token != nullptr) return std::string(found.token->claim(1));
    return found.pending ? "pending" : "invalid";
  }

  void wait_until(const std::function<bool()>& holds) {
    verifier_->start();
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (cache->advance(now); !holds(); cache->advance(now)) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      std::this_thread::sleep_for(200us);
    }
  }

  std::string settled(const std::string& token, uint32_t client = 1) {
    wait_until([&] { return look_up(token, client) != "pending"; });
    return look_up(token, client);
  }

  void pass(base::Duration time) {
    now.mono += time;
    cache->advance(now);
  }

  [[nodiscard]] const KeySource& keys() const { return verifier_->keys(); }

  const std::string file = testing::TempDir() + "headgate-keys-" + std::to_string(getpid());
  base::Now now{base::Instant(1000s), 1'700'000'000s - 1000s};
  TokenCounts counts;
  std::unique_ptr<TokenCache> cache;

 private:
  base::Doorbell doorbell_;
  std::unique_ptr<Verifier> verifier_;
};

TEST_F(Cache, ATokenIsVerifiedOnceAndServesOnlyInItsTime) {
  const std::string token = token_of("ann", "one", R"(,"nbf":1700000010,"exp":1700000060)");
  EXPECT_EQ(look_up(token), "pending");
  EXPECT_TRUE(cache->is_pending(cache->id_of(token)));
  EXPECT_EQ(settled(token), "invalid");
  pass(5s);
  EXPECT_EQ(look_up(token), "ann");
  pass(54s);
  EXPECT_EQ(look_up(token), "ann");
  pass(1s);
  EXPECT_EQ(look_up(token), "invalid");
  EXPECT_EQ(counts.verified.get(), 1);
}

TEST_F(Cache, ACachedSignatureDoesNotVouchForAnotherPayload) {
  const std::string token = token_of("ann");
  EXPECT_EQ(settled(token), "ann");
  const std::string other = token_of("bob");
  EXPECT_EQ(settled(other.substr(0, other.rfind('.')) + token.substr(token.rfind('.'))), "invalid");
  EXPECT_EQ(look_up("an-opaque-key"), "invalid");
  EXPECT_EQ(counts.rejected.get(), 1);
}

TEST_F(Cache, ASilentVerifierHoldsARequestForASecond) {
  EXPECT_EQ(look_up(token_of("ann")), "pending");
  pass(TokenCache::timeout);
  EXPECT_EQ(look_up(token_of("ann")), "invalid");
  wait_until([&] { return look_up(token_of("ann")) == "ann"; });
  EXPECT_EQ(counts.timed_out.get(), 1);
}

TEST_F(Cache, KeysRotateAndTheLastGoodSetServes) {
  EXPECT_EQ(settled(token_of("ann")), "ann");
  publish({"one", "two"});
  wait_until([&] {
    now.mono += 10ms;
    return look_up(token_of("bob", "two")) == "bob";
  });
  EXPECT_EQ(look_up(token_of("ann")), "ann");

  std::ofstream(file) << "{\"keys\": [";
  EXPECT_EQ(settled(token_of("eve", "three")), "invalid");
  wait_until([&] { return keys().failures() > 0; });
  EXPECT_EQ(settled(token_of("cy")), "cy");

  publish({"two"});
  wait_until([&] { return look_up(token_of("ann")) == "invalid"; });
  EXPECT_EQ(look_up(token_of("bob", "two")), "bob");
}

TEST_F(Cache, AFloodLeavesRoomForOthersAndEvictsNoGoodToken) {
  const auto flood = [&](uint32_t client, int from, int count) {
    int held = 0;
    for (int n = from; n < from + count; ++n) {
      held += look_up("e30.e30." + std::to_string(n), client) == "pending" ? 1 : 0;
    }
    return held;
  };
  EXPECT_EQ(flood(2, 0, 3000), 2048);
  EXPECT_EQ(flood(3, 3000, 3000), 1024);
  EXPECT_EQ(look_up(token_of("ann")), "pending");
  wait_until([&] { return counts.rejected.get() == 3072 && counts.verified.get() == 1; });

  EXPECT_EQ(flood(2, 6000, 1000), 96);
  EXPECT_EQ(flood(3, 7000, 1000), 32);
  EXPECT_EQ(look_up(token_of("ann"), 2), "ann");
  EXPECT_EQ(settled(token_of("bob")), "bob");
  wait_until([&] { return counts.rejected.get() == 3200; });
  EXPECT_EQ(settled(token_of("cy"), 2), "cy");
  pass(20s);
  EXPECT_EQ(flood(2, 8000, 200), 200);
}

TEST_F(Cache, EveryTokenOfAFullQueueIsPendingUntilItsAnswer) {
  for (uint32_t first = 0; first < 20'000; first += 4000) {
    std::vector<uint64_t> ids;
    for (uint32_t n = first; n < first + 4000; ++n) {
      const std::string token = token_of(std::to_string(n));
      ASSERT_EQ(look_up(token, n), "pending");
      ids.push_back(cache->id_of(token));
    }
    const auto is_pending = [&](uint64_t id) { return cache->is_pending(id); };
    EXPECT_EQ(std::ranges::count_if(ids, is_pending), 4000);
    wait_until([&] { return counts.verified.get() == first + 4000; });
    EXPECT_EQ(std::ranges::count_if(ids, is_pending), 0);
  }
}

TEST(VerifiedTokens, AFullCacheForgetsTheOldestAndNeverMixesClaims) {
  VerifiedTokens tokens(1000);
  const base::Hasher hasher(1);
  const auto check = std::make_unique<TokenCheck>();
  const auto claim_of = [](uint64_t n) { return std::to_string(n) + std::string(n % 60, 'x'); };
  for (uint64_t n = 0; n < 5000; ++n) {
    check->id = hasher.words(n, 0);
    check->expires = n + 1;
    const auto size = static_cast<uint16_t>(claim_of(n).copy(&check->bytes[2], 100));
    base::store(check->bytes.data(), size);
    check->size = 2 + size;
    tokens.add(*check);
  }
  size_t newest_found = 0;
  for (uint64_t n = 0; n < 5000; ++n) {
    const VerifiedToken* token = tokens.find(hasher.words(n, 0));
    if (token == nullptr) continue;
    EXPECT_EQ(token->claim(0), claim_of(n));
    EXPECT_GT(n, 3000);
    newest_found += n >= 4000 ? 1 : 0;
  }
  EXPECT_GT(newest_found, 970);
}

}  // namespace
}  // namespace headgate::jwt
