// What the fleet costs Redis, and what the sync thread costs a host. Everything runs through the
// real policy and sync thread, against a redis-server that this program starts.

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <string_view>
#include <thread>
#include <vector>

#include "appliance.hpp"

namespace {

using namespace headgate;
using namespace std::chrono_literals;
using redis::lab::Appliance;
using redis::lab::Server;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double cpu_seconds(const Server& server) {
  return std::stod(server.info("used_cpu_sys")) + std::stod(server.info("used_cpu_user"));
}

/// Sends one request from each of `clients` addresses.
void send_from(Appliance& host, const Appliance::Request& request, uint32_t first,
               uint32_t clients) {
  policy::Request copy = request.get();
  base::Now now;
  for (uint32_t client = 0; client < clients; ++client) {
    if (client % 256 == 0) host.policy.decider(0).refresh(now = base::read_clocks());
    copy.peer = base::Address::v4(0x0a000000 + first + client);
    host.policy.decider(0).decide(copy, now);
  }
}

void many_keys(const char* algorithm) {
  constexpr uint32_t clients = 200'000;
  const Server server;
  Appliance host(server.settings(),
                 fmt::format("rules: [{{name: r, limit: 100/day, algorithm: {}}}]", algorithm),
                 4 * clients);
  const Appliance::Request request("");
  const auto keys_per_cpu_second = [&](int passes) {
    const double cpu_before = cpu_seconds(server);
    const uint64_t keys_before = host.health().keys;
    for (int pass = 0; pass < passes; ++pass) {
      const uint64_t goal = host.health().keys + clients * 99 / 100;
      send_from(host, request, 0, clients);
      if (!redis::lab::eventually([&] { return host.health().keys >= goal; })) {
        throw std::runtime_error("the keys were not reconciled: " + host.health().last_error);
      }
    }
    return static_cast<double>(host.health().keys - keys_before) /
           (cpu_seconds(server) - cpu_before);
  };
  const double fresh = keys_per_cpu_second(1);
  const double known = keys_per_cpu_second(15);
  fmt::print("{:<15} {:.0f} keys a second of Redis CPU time ({:.0f} if new), {:.0f} bytes a key\n",
             algorithm, known, fresh, std::stod(server.info("used_memory")) / clients);
}

/// Every key is spent by its first request, so the notices use their whole budget.
void spent_keys() {
  constexpr uint32_t clients = 400'000;
  const Server server;
  const std::string yaml = "rules: [{name: r, limit: 1/day}]";
  Appliance host(server.settings(), yaml, 2 * clients);
  const Appliance listener(server.settings(), yaml);
  const double cpu_before = cpu_seconds(server);
  const auto start = Clock::now();
  send_from(host, Appliance::Request(""), 0, clients);
  if (!redis::lab::eventually([&] { return host.health().keys >= clients; })) {
    throw std::runtime_error("the keys were not reconciled: " + host.health().last_error);
  }
  fmt::print("new keys that are all spent: {:.0f} a second of Redis CPU time, {:.0f} notices/s\n",
             clients / (cpu_seconds(server) - cpu_before),
             static_cast<double>(listener.health().notices_heard) / seconds_since(start));
}

void hot_key(const char* limit) {
  constexpr double requests_per_second = 1e6;
  constexpr uint64_t requests = 3'000'000;
  const Server server;
  Appliance host(server.settings(), fmt::format("rules: [{{name: r, limit: {}}}]", limit));
  const Appliance::Request request("");
  policy::Decider& decider = host.policy.decider(0);
  const uint64_t calls_before = host.health().calls;
  const auto start = Clock::now();
  uint64_t admitted = 0;
  for (uint64_t sent = 0; sent < requests;) {
    if (static_cast<double>(sent) > seconds_since(start) * requests_per_second) continue;
    const base::Now now = base::read_clocks();
    decider.refresh(now);
    for (int burst = 0; burst < 32; ++burst, ++sent) {
      admitted += decider.decide(request.get(), now).verdict == policy::Verdict::allow;
    }
  }
  const double elapsed = seconds_since(start);
  const auto calls = static_cast<double>(host.health().calls - calls_before);
  fmt::print(
      "one key at {:.0f}/s, limit {:<10} {:.3f} Redis calls per 1,000 requests, {} admitted\n",
      requests / elapsed, limit, 1000 * calls / requests, admitted);
}

double peak_memory_mib() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

/// Two hosts see more keys than Redis can reconcile, and one client that is over its limit on both.
void too_many_keys() {
  constexpr uint32_t clients = 800'000;
  constexpr double limit = 1000;
  constexpr auto length = 10s;
  const Server server;
  const std::string yaml = fmt::format(
      "rules: [{{name: crowd, match: {{path: /}}, limit: 1000/day}},"
      " {{name: heavy, match: {{path: /heavy}}, limit: {}/s}}]",
      limit);
  std::deque<Appliance> hosts;
  for (int i = 0; i < 2; ++i) hosts.emplace_back(server.settings(), yaml, 2 * clients);
  const Appliance::Request crowd("");
  const Appliance::Request heavy("", "/heavy");
  const auto start = Clock::now();
  double sent = 0;
  double admitted = 0;
  double memory_halfway = 0;
  for (uint32_t first = 0; Clock::now() - start < length; first = (first + 500) % clients) {
    for (Appliance& host : hosts) {
      send_from(host, crowd, first, 500);
      sent += 500;
      for (int i = 0; i < 5; ++i) admitted += host.begin(heavy) == policy::Verdict::allow;
    }
    if (memory_halfway == 0 && Clock::now() - start > length / 2)
      memory_halfway = peak_memory_mib();
  }
  const double elapsed = seconds_since(start);
  const auto reconciled = static_cast<double>(hosts[0].health().keys + hosts[1].health().keys);
  fmt::print(
      "{:.0f} keys/s used and {:.0f} reconciled: a key at its limit is off by {:+.2f}%, "
      "and memory grew by {:.1f} MiB in the second half\n",
      sent / elapsed, reconciled / elapsed, 100 * (admitted / (limit * (elapsed + 1)) - 1),
      peak_memory_mib() - memory_halfway);
}

void exact_and_idle() {
  const Server server;
  Appliance host(server.settings(), "rules: [{name: r, limit: 1000000/day, scope: exact}]");
  const Appliance::Request request("");
  policy::Decider& decider = host.policy.decider(0);
  std::vector<double> waits_us;
  for (int i = 0; i < 1000; ++i) {
    std::this_thread::sleep_for(1ms);  // So that the sync thread and Redis are asleep.
    const base::Now now = base::read_clocks();
    decider.refresh(now);
    const policy::Decision held = decider.decide(request.get(), now);
    if (held.verdict != policy::Verdict::wait)
      throw std::runtime_error("an exact rule held nothing");
    while (!decider.next_woken(base::read_clocks())) std::this_thread::yield();
    waits_us.push_back(seconds_since(now.mono) * 1e6);
    decider.resume(request.get(), held.wait, base::read_clocks());
  }
  std::ranges::sort(waits_us);
  fmt::print("an exact request is held for {:.0f} us (median), {:.0f} us (p99)\n", waits_us[500],
             waits_us[990]);

  const std::clock_t cpu_before = std::clock();
  const auto start = Clock::now();
  std::this_thread::sleep_for(3s);
  const double cpu = static_cast<double>(std::clock() - cpu_before) / CLOCKS_PER_SEC;
  fmt::print("the idle sync thread takes {:.2f}% of a core\n", 100 * cpu / seconds_since(start));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view part = argc > 1 ? argv[1] : "";
  if (argc > 2 || (argc == 2 && part != "capacity" && part != "load")) {
    fmt::print(stderr, "usage: redis_bench [capacity | load]\n");
    return 2;
  }
  spdlog::set_level(spdlog::level::warn);
  if (part != "load") {
    for (const char* algorithm : {"token_bucket", "fixed_window", "sliding_window"}) {
      many_keys(algorithm);
    }
    spent_keys();
  }
  if (part != "capacity") {
    for (const char* limit : {"2000000/s", "500000/s", "1000/s"}) hot_key(limit);
    too_many_keys();
    exact_and_idle();
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "redis_bench: {}\n", error.what());
  return 1;
}
