#pragma once

#include <algorithm>
#include <deque>
#include <queue>
#include <random>
#include <vector>

#include "rig.hpp"

namespace headgate::limit {

enum class Spread : uint8_t { even, skewed, one_host, moving };

struct Scenario {
  Spec spec{.scope = Scope::global, .count = 200};
  unsigned hosts = 3;
  Spread spread = Spread::even;
  double load = 3;             ///< The client's rate, as a multiple of the limit.
  uint64_t first_burst = 0;    ///< Requests that reach every host at once, at the start.
  unsigned burst_hosts = ~0U;  ///< Or only so many.
  /// Before the start, every host gets a request this often for a minute. Zero: none.
  Duration quiet_gap{};
  Duration warm_up = 5s;  ///< Not counted.
  Duration length = 20s;
  uint64_t other_keys_per_second = 0;  ///< New keys that are seen once.
  uint64_t budget = Fleet::Settings{}.keys_per_second;
  uint64_t seed = 1;
};

struct Figures {
  uint64_t offered = 0;
  uint64_t admitted = 0;
  uint64_t admitted_at_once = 0;
  uint64_t calls = 0;
  uint64_t quiet_admitted = 0;
  uint64_t quiet_calls = 0;
  double error = 0;  ///< Of the admitted total, as a fraction of the limit.
};

/// Real hosts around a reference store. A batch takes 0.1 to 2 ms each way. One reply in 50 is
/// lost, and its batch is repeated 50 ms later. Each host's wall clock is off by up to 2 s either
/// way.
class Simulation {
 public:
  explicit Simulation(const Scenario& scenario) : scenario_(scenario), random_(scenario.seed) {
    for (unsigned index = 0; index < scenario.hosts; ++index) {
      Node& node = nodes_.emplace_back(scenario.spec, between(1h, 100h), between(-2s, 2s));
      node.rig.host.fleet().configure({.keys_per_second = scenario.budget});
      node.rig.host.fleet().set_hosts(scenario.hosts);
      const base::Now now = clock_of(node);
      node.rig.host.fleet().hear_clock(Fleet::all_groups, test_epoch / 1ms, now.mono - 2ms, now);
    }
  }

  Figures run() {
    if (scenario_.quiet_gap > 0s) {
      time_ = -1min;
      post({time_, Kind::quiet_request});
      run_until(0s);
    }
    for (unsigned host = 0; host < scenario_.burst_hosts && host < scenario_.hosts; ++host) {
      for (uint64_t i = 0; i < scenario_.first_burst; ++i) {
        figures_.admitted_at_once += request(host, 0) ? 1 : 0;
      }
    }
    post({.time = 0s, .kind = Kind::request});
    if (scenario_.other_keys_per_second > 0) post({.time = 0s, .kind = Kind::other_key});
    run_until(scenario_.warm_up + scenario_.length);
    const double due = limit_per_second() * std::chrono::duration<double>(scenario_.length).count();
    figures_.error = static_cast<double>(figures_.admitted) / due - 1;
    return figures_;
  }

 private:
  enum class Kind : uint8_t { request, quiet_request, other_key, poll, at_store, at_host, notice };
  struct Batch {
    std::vector<Call> calls;
    std::vector<Answer> answers;
    std::vector<Notice> notices;
  };
  struct Event {
    Duration time;
    Kind kind;
    unsigned host = 0;
    std::shared_ptr<Batch> batch;

    bool operator<(const Event& other) const { return time > other.time; }
  };
  struct Node {
    Node(const Spec& spec, Duration uptime, Duration clock_error)
        : rig(spec, {1000, 1, 4}), boot(uptime), skew(clock_error) {}

    Rig rig;
    Duration boot;
    Duration skew;
    Duration next_poll = Duration::max();
    Duration last_busy{};
    bool has_notices = false;  ///< So that a refusal too may lead to a call.
  };

  void run_until(Duration end) {
    while (!events_.empty() && events_.top().time < end) {
      const Event event = events_.top();
      events_.pop();
      time_ = event.time;
      handle(event);
    }
    time_ = end;
  }

  Duration between(Duration least, Duration most) {
    return least + Duration(random_() % static_cast<uint64_t>((most - least).count()));
  }
  [[nodiscard]] double limit_per_second() const {
    return static_cast<double>(scenario_.spec.count) /
           std::chrono::duration<double>(scenario_.spec.period).count();
  }
  [[nodiscard]] base::Now clock_of(const Node& node) const {
    return {base::Instant(node.boot + time_), test_epoch - node.boot + node.skew};
  }
  [[nodiscard]] bool counting() const { return time_ >= scenario_.warm_up; }
  void post(const Event& event) { events_.push(event); }
  void post_next(Kind kind, double per_second) {
    const Duration gap(static_cast<int64_t>(1e9 / per_second));
    post({time_ + between(gap / 2, gap * 3 / 2), kind});
  }

  unsigned pick_host() {
    const unsigned hosts = scenario_.hosts;
    switch (scenario_.spread) {
      case Spread::even: return random_() % hosts;
      case Spread::skewed: return random_() % 10 < 9 ? 0 : 1 + random_() % (hosts - 1);
      case Spread::moving: return time_ / 700ms % hosts;
      case Spread::one_host: break;
    }
    return 0;
  }

  bool request(unsigned host, uint64_t client) {
    Node& node = nodes_[host];
    const bool admitted = node.rig.host.core(0)
                              .reserve(*node.rig.quota, Client(client), 1, clock_of(node))
                              .admitted();
    if (admitted || node.has_notices) keep_polling(host);
    return admitted;
  }

  void keep_polling(unsigned host) {
    nodes_[host].last_busy = time_;
    plan_poll(host);
  }

  /// A host with nothing to do is polled seldom and then not at all, which only saves the
  /// simulation time.
  void plan_poll(unsigned host) {
    Node& node = nodes_[host];
    const base::Now now = clock_of(node);
    const Duration least = time_ > node.last_busy + 20ms ? 50ms : Duration(20us);
    const Duration due = time_ + std::max(node.rig.host.fleet().next_due(now) - now.mono, least);
    if (due >= node.next_poll ||
        time_ > node.last_busy + Duration(node.rig.quota->quiet_ns) + 100ms)
      return;
    node.next_poll = due;
    post({due, Kind::poll, host});
  }

  void poll(unsigned host) {
    Node& node = nodes_[host];
    if (time_ != node.next_poll) return;
    node.next_poll = Duration::max();
    node.rig.host.core(0).tick(clock_of(node));
    if (const size_t count = node.rig.host.fleet().take(clock_of(node), taken_); count > 0) {
      auto batch = std::make_shared<Batch>();
      batch->calls.assign(taken_.begin(), taken_.begin() + static_cast<ptrdiff_t>(count));
      post({time_ + between(100us, 2ms), Kind::at_store, host, batch});
    }
    plan_poll(host);
  }

  void serve(const Event& event) {
    const bool repeated = !event.batch->answers.empty();
    event.batch->answers.clear();
    for (Call call : event.batch->calls) {
      if (repeated) call.use = call.earlier_use = 0;
      event.batch->answers.push_back(store_.apply(call, (test_epoch + time_) / 1us));
      figures_.calls += counting() ? 1 : 0;
      figures_.quiet_calls += time_ < 0s ? 1 : 0;
    }
    if (random_() % 50 == 0) {
      post({time_ + 50ms, Kind::at_store, event.host, event.batch});
    } else {
      post({time_ + between(100us, 2ms), Kind::at_host, event.host, event.batch});
    }
  }

  void take_answers(const Event& event) {
    Node& node = nodes_[event.host];
    Batch& batch = *event.batch;
    for (size_t i = 0; i < batch.calls.size(); ++i) {
      const auto notice =
          node.rig.host.fleet().answer(batch.calls[i], batch.answers[i], clock_of(node));
      if (notice) batch.notices.push_back(*notice);
    }
    for (unsigned host = 0; host < scenario_.hosts && !batch.notices.empty(); ++host) {
      if (host == event.host) continue;
      post({time_ + between(200us, 4ms), Kind::notice, host, event.batch});
    }
    keep_polling(event.host);
  }

  void handle(const Event& event) {
    switch (event.kind) {
      case Kind::request: {
        const bool admitted = request(pick_host(), 0);
        figures_.offered += counting() ? 1 : 0;
        figures_.admitted += counting() && admitted ? 1 : 0;
        return post_next(event.kind, scenario_.load * limit_per_second());
      }
      case Kind::quiet_request:
        for (unsigned host = 0; host < scenario_.hosts; ++host)
          figures_.quiet_admitted += request(host, 0) ? 1 : 0;
        if (time_ + scenario_.quiet_gap < 0s) post({time_ + scenario_.quiet_gap, event.kind});
        return;
      case Kind::other_key:
        request(random_() % scenario_.hosts, ++other_keys_);
        return post_next(event.kind, static_cast<double>(scenario_.other_keys_per_second));
      case Kind::poll: return poll(event.host);
      case Kind::at_store: return serve(event);
      case Kind::at_host: return take_answers(event);
      case Kind::notice:
        nodes_[event.host].has_notices = true;
        for (const Notice& notice : event.batch->notices) {
          nodes_[event.host].rig.host.fleet().hear(notice);
        }
    }
  }

  Scenario scenario_;
  std::mt19937_64 random_;
  std::deque<Node> nodes_;
  ReferenceStore store_;
  std::priority_queue<Event> events_;
  std::array<Call, 64> taken_;
  Duration time_{};
  uint64_t other_keys_ = 0;
  Figures figures_;
};

}  // namespace headgate::limit
