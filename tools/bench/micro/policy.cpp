#include "headgate/policy/policy.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <string>
#include <vector>

#include "headgate/config/load.hpp"
#include "headgate/http/request_builder.hpp"

namespace headgate::policy {
namespace {

constexpr size_t policy_burst = 32;
constexpr size_t policy_keys = 1024;

struct PolicyLoad {
  int rules;
  bool by_host;  // Otherwise every rule is for any host.
  bool refused;
};

std::string service_host(size_t service) {
  return "s" + std::to_string(service / 10) + ".example.test";
}
std::string service_path(size_t service) {
  return service == 0 ? "/api/" : "/api" + std::to_string(service) + "/";
}

/// A login rule that no request meets, and a rule by API key for each service, ten to a host.
config::Config policy_rules(const PolicyLoad& load) {
  std::string yaml = "rules:\n- {name: login, match: {method: POST, path: /login}, limit: 5/min}\n";
  for (int service = 0; service < load.rules - 1; ++service) {
    yaml += "- {name: api" + std::to_string(service) +
            ", key: 'header:X-API-Key', limit: " + (load.refused ? "1/day" : "100000000/s") +
            ", match: {path: '" + service_path(service) + "*'" +
            (load.by_host ? ", host: " + service_host(service) : "") + "}}\n";
  }
  return config::load_text(yaml);
}

/// prepare() and decide(), with the bucket, in bursts as the engine calls them.
void decide_requests(benchmark::State& state, PolicyLoad load) {
  Policy policy(policy_rules(load), {});
  Decider& decider = policy.decider(0);
  std::vector<http::RequestBuilder> builders(policy_keys);
  std::vector<Request> requests;
  for (size_t key = 0; key < policy_keys; ++key) {
    const size_t service = key * 7919 % (load.rules - 1);
    builders[key]
        .start("GET", service_path(service) + "v1/items?page=2&sort=name")
        .add_field("Host", service_host(service))
        .add_field("X-API-Key", "key-" + std::to_string(100'000'000'000 + key));
    requests.push_back(
        {.peer = base::Address::v4(key), .head = builders[key].finish(), .port = 80});
  }

  std::array<Prepared, policy_burst> prepared;
  Decision decision;
  base::Now now{base::Instant(std::chrono::hours(1))};
  for (size_t first = 0; state.KeepRunningBatch(policy_burst);
       first = (first + policy_burst) % policy_keys) {
    now.mono += std::chrono::microseconds(4);
    decider.refresh(now);
    decider.prepare({&requests[first], policy_burst}, prepared.data());
    for (size_t at = 0; at < policy_burst; ++at)
      decider.decide(requests[first + at], prepared[at], now, decision);
  }

  const RequestTotals totals = policy.stats().requests;
  if (totals.allowed != (load.refused ? std::min(totals.seen, policy_keys) : totals.seen)) {
    state.SkipWithError("the decisions are wrong");
  }
}

BENCHMARK_CAPTURE(decide_requests, 2_rules, {2, false, false});
BENCHMARK_CAPTURE(decide_requests, 2_rules_refused, {2, false, true});
BENCHMARK_CAPTURE(decide_requests, 2_rules_by_host, {2, true, false});
BENCHMARK_CAPTURE(decide_requests, 1000_rules_by_host, {1000, true, false});

}  // namespace
}  // namespace headgate::policy
