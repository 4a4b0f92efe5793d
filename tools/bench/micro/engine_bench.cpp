#include <benchmark/benchmark.h>

#include <memory>
#include <mutex>

#include "headgate/config/load.hpp"
#include "headgate/engine/engine.hpp"
#include "headgate/flow/connection_table.hpp"
#include "headgate/limit/fleet.hpp"
#include "headgate/net/checksum.hpp"
#include "headgate/net/forge.hpp"
#include "headgate/net/steer.hpp"

// The engine without ports, and its first stages alone. An item is a request and its response.
// The time includes making both frames, which `engine/make_frames` gives alone.
namespace headgate::bench::engine_cases {
namespace {

using net::Side;
namespace tcp = net::tcp;

constexpr size_t burst = engine::Engine::burst_size;
constexpr std::string_view request_text =
    "GET /api/v1/items?page=2&sort=name HTTP/1.1\r\nHost: api.example.test\r\nX-API-Key: "
    "00000000\r\nUser-Agent: client/1.0 (linux)\r\nAccept: application/json\r\n\r\n";
/// As a TLS terminator forwards it.
constexpr std::string_view forwarded_text =
    "GET /api/v1/items?page=2&sort=name HTTP/1.1\r\nHost: api.example.test\r\nX-API-Key: "
    "00000000\r\nX-Forwarded-For: 10.100.100.100\r\nX-Forwarded-Proto: https\r\n"
    "X-Request-Id: 5f0c6d1e9a7b4c3d8e2f1a0b9c8d7e6f\r\n"
    "User-Agent: example-sdk/4.12.0 python/3.11 (linux)\r\nAccept: application/json\r\n"
    "Accept-Encoding: gzip, deflate, br\r\n"
    "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n";
constexpr std::string_view response_text = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
constexpr size_t key_at = request_text.find("00000000");
constexpr size_t client_at = forwarded_text.find("100.100.100");
static_assert(key_at % 2 == 0 && client_at % 2 == 0);

uint64_t sum_of(std::string_view text) {
  return net::sum(base::as_bytes(text).data(), text.size());
}

/// Buffers that are used again as soon as the engine is done with them.
class MemoryIo final : public engine::Io {
 public:
  MemoryIo() {
    for (size_t i = 0; i < count; ++i) free_[free_count_++] = &memory_[i * stride];
  }

  net::Frame take() {
    uint8_t* data = free_[--free_count_];
    return {data, data, 0, stride};
  }
  void transmit(Side /*to*/, std::span<const net::Frame> frames) override { release(frames); }
  void release(std::span<const net::Frame> frames) override {
    for (const net::Frame& frame : frames) free_[free_count_++] = frame.data;
  }
  size_t allocate(std::span<net::Frame> frames) override {
    for (net::Frame& frame : frames) frame = take();
    return frames.size();
  }

 private:
  static constexpr size_t count = 256;
  static constexpr uint32_t stride = 2048 + 64;
  base::TableMemory<uint8_t> memory_{count * stride};
  std::array<uint8_t*, count> free_{};
  size_t free_count_ = 0;
};

/// Both ends of many connections.
class Traffic {
 public:
  enum class Keys : uint8_t { one, each_own, forwarded };

  Traffic(uint32_t first_flow, Keys keys) : first_flow_(first_flow), keys_(keys) {
    route_.link_size = net::ethernet_bytes;
    route_.link[12] = 8;
  }

  net::Frame frame(uint32_t flow, Side to, net::Segment segment) {
    flow += first_flow_;
    base::store(route_.addresses.data(), uint64_t{0x0100'13c6} << 32 | (flow << 16 | 0x12c6));
    route_.ports = __builtin_bswap32((1024 + (flow >> 16)) << 16 | 80);
    net::Frame made = io.take();
    if (to == Side::outside || segment.payload.empty()) {
      net::forge(route_, to, segment, made);
      return made;
    }
    const uint32_t key = keys_ == Keys::one ? 0 : flow;
    const uint64_t nibbles = (key & 0x0f0f'0f0f) | uint64_t{key >> 4 & 0x0f0f'0f0f} << 32;
    const uint64_t to_letters = nibbles + 0x3131'3131'3131'3131;
    std::array<uint32_t, 3> to_octets{};  // Six bits of the key in each, as 100 to 163.
    if (keys_ == Keys::forwarded) {
      for (unsigned at = 0; at < to_octets.size(); ++at) {
        const uint32_t six = key >> 6 * at & 63;
        segment.payload_sum += to_octets[at] = six / 10 << 8 | six % 10 << 16;
      }
    }
    segment.payload_sum += (to_letters >> 32) + static_cast<uint32_t>(to_letters);
    net::forge(route_, to, segment, made);
    uint8_t* text = made.data + made.size - text_.size();
    const auto add = [&](size_t at, auto change) {
      base::store(text + at, base::load<decltype(change)>(&text_[at]) + change);
    };
    add(key_at, to_letters);
    if (keys_ == Keys::forwarded) {
      for (unsigned at = 0; at < to_octets.size(); ++at) add(client_at + 4 * at, to_octets[at]);
    }
    return made;
  }

  net::Frame request(uint32_t flow, uint32_t round) {
    return frame(flow, Side::inside,
                 {requested(round), answered(round), tcp::ack, 0xffff, {}, text_, request_sum_});
  }
  net::Frame response(uint32_t flow, uint32_t round) {
    return frame(flow, Side::outside,
                 {answered(round),
                  requested(round + 1),
                  tcp::ack,
                  0xffff,
                  {},
                  response_text,
                  response_sum_});
  }

  MemoryIo io;

 private:
  [[nodiscard]] uint32_t requested(uint32_t rounds) const { return 1 + rounds * text_.size(); }
  static uint32_t answered(uint32_t rounds) { return 1 + rounds * response_text.size(); }

  net::Route route_{};
  uint32_t first_flow_;
  Keys keys_;
  std::string_view text_ = keys_ == Keys::forwarded ? forwarded_text : request_text;
  uint64_t request_sum_ = sum_of(text_);
  uint64_t response_sum_ = sum_of(response_text);
};

std::unique_ptr<policy::Policy> make_policy(const std::string& limit, unsigned workers) {
  return std::make_unique<policy::Policy>(
      config::load_text("tables: {keys: 2000000}\nrules:\n"
                        "- {name: login, match: {method: POST, path: /login}, limit: 5/min}\n"
                        "- {name: api, match: {path: /api/*}, key: 'header:X-API-Key', limit: " +
                        limit + "}"),
      policy::Policy::Options{.workers = workers});
}

using Keys = Traffic::Keys;

class Bench {
 public:
  Bench(policy::Policy& policy, unsigned worker, Keys keys)
      : traffic(worker << 24, keys),
        engine_({.connections = 2'000'000}, policy.decider(worker), traffic.io) {}

  /// One burst, of make(0) to make(31).
  void send(Side from, auto make) {
    std::array<net::Frame, burst> frames;
    for (uint32_t i = 0; i < burst; ++i) frames[i] = make(i);
    if (from == Side::outside) {
      now_.mono += burst_time;
      engine_.advance(now_);
    }
    engine_.process(from, frames, now_);
  }

  void open(uint32_t first) {
    send(Side::outside,
         [&](uint32_t i) { return traffic.frame(first + i, Side::inside, {0, 0, tcp::syn}); });
    send(Side::inside, [&](uint32_t i) {
      return traffic.frame(first + i, Side::outside, {0, 1, tcp::syn | tcp::ack});
    });
  }

  /// Calls serve(now) after each burst of requests. With `rounds_before`, each connection first
  /// makes so many exchanges that are not timed.
  void keep_alive(benchmark::State& state, uint32_t flows, uint32_t rounds_before, auto serve) {
    for (uint32_t first = 0; first < flows; first += burst) {
      open(first);
      send(Side::outside,
           [&](uint32_t i) { return traffic.frame(first + i, Side::inside, {1, 1, tcp::ack}); });
    }
    uint64_t started = 0;
    const auto exchange = [&] {
      const auto flow = [&](uint32_t i) { return (started + i) * 2654435761U & (flows - 1); };
      const uint32_t round = started / flows;
      send(Side::outside, [&](uint32_t i) { return traffic.request(flow(i), round); });
      if (serve(now_)) engine_.advance(now_);
      send(Side::inside, [&](uint32_t i) { return traffic.response(flow(i), round); });
      started += burst;
    };
    for (uint64_t left = uint64_t{rounds_before} * flows / burst; left > 0; --left) exchange();
    while (state.KeepRunningBatch(burst)) exchange();
    state.SetItemsProcessed(state.iterations());
  }
  void keep_alive(benchmark::State& state, uint32_t flows) {
    keep_alive(state, flows, 0, [](base::Now) { return false; });
  }

  Traffic traffic;

 private:
  /// The clock is simulated, so that the work is the same on any machine and under a profiler.
  static constexpr base::Duration burst_time = std::chrono::microseconds(8);

  engine::Engine engine_;
  base::Now now_{base::Instant(std::chrono::hours(1)), std::chrono::years(50)};
};

void check(benchmark::State& state, bool decisions_are_right) {
  if (!decisions_are_right) state.SkipWithError("wrong decisions");
}

void keep_alive(benchmark::State& state, uint32_t flows) {
  const auto policy = make_policy("100000/s", 1);
  Bench(*policy, 0, Keys::each_own).keep_alive(state, flows);
  check(state, policy->stats().requests.allowed == static_cast<uint64_t>(state.iterations()));
}

/// Stands in for Redis: every key has the paid plan, and has used next to nothing. True if
/// requests were waiting for it.
bool serve_store(policy::Policy& policy, base::Now now) {
  static std::array<limit::Call, burst * 4> calls;
  static std::array<policy::PlanLookup, burst> lookups;
  for (const limit::Call& call : std::span(calls).first(policy.fleet().take(now, calls))) {
    policy.fleet().answer(call, {.now_us = now.since_epoch().count() / 1000}, now);
  }
  const auto asked = std::span(lookups).first(policy.plan_lookups().take(lookups));
  for (const policy::PlanLookup& lookup : asked) policy.plan_lookups().answer(lookup, "paid");
  return !asked.empty();
}

void fleet_api(benchmark::State& state) {
  constexpr uint32_t customers = 1 << 16;
  policy::Policy policy(config::load_text(R"(
      tables: {keys: 2000000}
      redis: {url: "unix:///unused"}
      trusted_proxies: [198.18.0.0/16]
      plans: {limits: {free: 10/min, paid: 60000/min}, default: free}
      rules:
        - {name: login, match: {method: POST, path: /login}, limit: 5/min}
        - {name: per-client, limit: 120000/min}
        - {name: api, match: {path: /api/*}, except: {path: /api/health},
           key: "header:X-API-Key", limit: plan})"),
                        {});
  Bench(policy, 0, Keys::forwarded).keep_alive(state, customers, 2, [&](base::Now now) {
    return serve_store(policy, now);
  });
  check(state, policy.stats().requests.allowed == state.iterations() + uint64_t{2} * customers);
}

void flood(benchmark::State& state) {
  const auto policy = make_policy("10/h", 1);
  Bench bench(*policy, 0, Keys::one);
  for (uint32_t first = 0; state.KeepRunningBatch(burst); first += burst) {
    bench.open(first);
    bench.send(Side::outside, [&](uint32_t i) { return bench.traffic.request(first + i, 0); });
  }
  state.SetItemsProcessed(state.iterations());
  check(state, policy->stats().requests.refused + 10 == static_cast<uint64_t>(state.iterations()));
}

void workers(benchmark::State& state, bool one_key) {
  static std::mutex guard;
  static std::weak_ptr<policy::Policy> shared;
  std::unique_lock lock(guard);
  std::shared_ptr<policy::Policy> policy = shared.lock();
  if (!policy) shared = policy = make_policy("100000000/s", state.threads());
  lock.unlock();
  Bench(*policy, state.thread_index(), one_key ? Keys::one : Keys::each_own)
      .keep_alive(state, 1024);
  const policy::RequestTotals totals = policy->stats().requests;
  check(state, totals.refused == 0 && totals.allowed >= static_cast<uint64_t>(state.iterations()));
}

void make_frames(benchmark::State& state) {
  Traffic traffic(0, Keys::each_own);
  for (uint32_t flow = 0; state.KeepRunning(); ++flow) {
    traffic.io.release(
        std::array{traffic.request(flow & 1023, flow), traffic.response(flow & 1023, flow)});
  }
}

/// Runs stage(packet) over a request's packet.
void on_request(benchmark::State& state, auto stage) {
  Traffic traffic(0, Keys::each_own);
  net::Packet packet;
  net::parse(traffic.request(1, 0), packet);
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(stage(packet));
    benchmark::ClobberMemory();
  }
}

void parse_and_hash(benchmark::State& state) {
  const base::Hasher hasher(1);
  on_request(state, [&](net::Packet& packet) {
    net::parse(packet.frame, packet);
    return net::flow_hash(packet, Side::outside, hasher);
  });
}

void find_connection(benchmark::State& state, uint32_t flows) {
  const base::Hasher hasher(1);
  flow::ConnectionTable table(2'000'000);
  for (uint32_t n = 0; n < flows; ++n)
    table.insert(hasher.words(n, 0), flow::Retention::established);
  std::array<uint64_t, burst> ids{};
  std::array<flow::Index, burst> guesses{};
  for (uint32_t n = 0; state.KeepRunningBatch(burst);) {
    for (uint64_t& id : ids)
      table.prefetch_index(id = hasher.words(++n * 2654435761U & (flows - 1), 0));
    for (size_t i = 0; i < burst; ++i) guesses[i] = table.guess(ids[i]);
    for (size_t i = 0; i < burst; ++i) ++table.find(ids[i], guesses[i])->seen_at_ms;
  }
}

const bool registered = [] {
  using benchmark::RegisterBenchmark;
  constexpr int64_t exchanges = 1 << 23;  // Fixed, so that the tables are set up only once.
  RegisterBenchmark("frame/parse_and_hash", parse_and_hash);
  RegisterBenchmark("frame/checksum",
                    [](benchmark::State& state) { on_request(state, net::checksums_hold); });
  RegisterBenchmark("connection/few", find_connection, 1 << 10)->Iterations(exchanges);
  RegisterBenchmark("connection/many", find_connection, 1 << 20)->Iterations(exchanges);
  RegisterBenchmark("engine/make_frames", make_frames);
  RegisterBenchmark("engine/keepalive_few", keep_alive, 1 << 10)->Iterations(exchanges);
  RegisterBenchmark("engine/keepalive_many", keep_alive, 1 << 20)->Iterations(exchanges);
  RegisterBenchmark("engine/fleet_api", fleet_api)->Iterations(exchanges);
  RegisterBenchmark("engine/flood", flood)->Iterations(exchanges);
  for (const bool one_key : {false, true}) {
    RegisterBenchmark(one_key ? "engine/workers/one_key" : "engine/workers/many_keys", workers,
                      one_key)
        ->Iterations(exchanges)
        ->UseRealTime()
        ->Threads(1)
        ->Threads(2);
  }
  return true;
}();

}  // namespace
}  // namespace headgate::bench::engine_cases
