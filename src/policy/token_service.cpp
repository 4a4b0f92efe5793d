#include "token_service.hpp"

namespace headgate::policy {

TokenService::TokenService(const config::Jwt& settings, const std::vector<std::string>& claims,
                           std::span<const Worker> workers, size_t capacity,
                           const base::Hasher& hasher, const TokenService* earlier)
    : settings_(settings),
      claims_(claims),
      hasher_(hasher),
      verifier_(settings, claims, earlier != nullptr ? &earlier->verifier_ : nullptr) {
  if (claims.empty()) return;
  for (const auto [doorbell, counts] : workers) {
    jwt::TokenQueue* queue = doorbell != nullptr ? &verifier_.add_queue(*doorbell) : nullptr;
    caches_.emplace_back(verifier_, queue, capacity, hasher, *counts);
  }
}

void TokenService::start() {
  if (!caches_.empty()) verifier_.start();
}

std::unique_ptr<jwt::TokenCache> TokenService::spare_cache(jwt::TokenCounts& counts,
                                                           base::Now now) {
  constexpr size_t capacity = 4096;
  auto cache = std::make_unique<jwt::TokenCache>(verifier_, nullptr, capacity, hasher_, counts);
  cache->advance(now);
  return cache;
}

}  // namespace headgate::policy
