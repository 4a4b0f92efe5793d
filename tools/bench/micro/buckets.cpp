#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "headgate/limit/limiter.hpp"

namespace headgate::limit {
namespace {

constexpr size_t keys_per_burst = 32;

Name same_name(const void* /*context*/) { return {}; }

/// Bursts of keys in turn, prefetched as the engine does, on a clock of 6,400,000 requests a
/// second.
void time_buckets(benchmark::State& state, Spec spec, size_t keys, bool admitted) {
  Limiter host({.keys = 2'000'000});
  const Quota& quota = host.quota(spec);
  Core& core = host.core(0);
  const base::Hasher hasher(1);
  std::vector<uint64_t> hashes(std::max(keys, keys_per_burst));
  for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = hasher.words(i % keys, 0);

  base::Now now{base::Instant(std::chrono::hours(1))};
  for (const uint64_t hash : hashes) core.reserve(quota, {hash, same_name}, 1, now);
  size_t next = 0;
  size_t wrong = 0;
  while (state.KeepRunningBatch(keys_per_burst)) {
    const std::span burst = std::span(hashes).subspan(next, keys_per_burst);
    next = next + keys_per_burst == hashes.size() ? 0 : next + keys_per_burst;
    now.mono += std::chrono::microseconds(5);
    core.tick(now);
    for (const uint64_t hash : burst) core.prefetch(hash);
    if (quota.global) {
      for (const uint64_t hash : burst) core.prefetch_shared(hash);
    }
    for (const uint64_t hash : burst) {
      wrong += core.reserve(quota, {hash, same_name}, 1, now).admitted() == admitted ? 0 : 1;
    }
  }
  if (wrong > 0) state.SkipWithError("wrong decisions");
}

[[maybe_unused]] const bool buckets_registered = [] {
  using base::Algorithm;
  const auto add = [](const std::string& name, const Spec& spec, size_t keys, bool admitted) {
    benchmark::RegisterBenchmark(("bucket/" + name).c_str(), time_buckets, spec, keys, admitted);
  };
  for (const auto& [name, spec] : std::array<std::pair<std::string, Spec>, 6>{{
           {"token_bucket", {.count = 100'000}},
           {"token_bucket_global", {.scope = base::Scope::global, .count = 100'000}},
           {"leaky_bucket", {.algorithm = Algorithm::leaky_bucket, .count = 100'000, .queue = 100}},
           {"fixed_window", {.algorithm = Algorithm::fixed_window, .count = 100'000}},
           {"sliding_window", {.algorithm = Algorithm::sliding_window, .count = 100'000}},
           {"sliding_log", {.algorithm = Algorithm::sliding_log, .count = 10'000}},
       }}) {
    add(name + "/few", spec, 1024, true);
    add(name + "/many", spec, 1 << 20, true);
  }
  add("flood", {.count = 1, .period = std::chrono::hours(24)}, 1, false);
  return true;
}();

}  // namespace
}  // namespace headgate::limit
