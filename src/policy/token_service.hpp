#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headgate/jwt/token_cache.hpp"

namespace headgate::policy {

/// The verifier and each worker's cache of tokens. A reload hands it on, unless the `jwt` section
/// or the claims in use have changed.
class TokenService {
 public:
  struct Worker {
    base::Doorbell* doorbell;  ///< Null: the worker verifies tokens itself, as in a replay.
    jwt::TokenCounts* counts;
  };

  /// Throws base::BadInput for a bad key file.
  TokenService(const config::Jwt& settings, const std::vector<std::string>& claims,
               std::span<const Worker> workers, size_t capacity, const base::Hasher& hasher,
               const TokenService* earlier);

  [[nodiscard]] bool serves(const config::Jwt& settings,
                            const std::vector<std::string>& claims) const {
    return settings == settings_ && claims == claims_;
  }
  void start();

  /// Null if no rule reads a claim.
  jwt::TokenCache* cache(unsigned worker) { return caches_.empty() ? nullptr : &caches_[worker]; }
  /// A cache for one question of an operator, which verifies on the caller's thread.
  std::unique_ptr<jwt::TokenCache> spare_cache(jwt::TokenCounts& counts, base::Now now);

  [[nodiscard]] uint64_t key_failures() const { return verifier_.keys().failures(); }

 private:
  config::Jwt settings_;
  std::vector<std::string> claims_;
  const base::Hasher& hasher_;
  jwt::Verifier verifier_;
  std::deque<jwt::TokenCache> caches_;
};

}  // namespace headgate::policy
