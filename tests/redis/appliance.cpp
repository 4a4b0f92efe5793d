#include "appliance.hpp"

#include <cmath>
#include <stdexcept>
#include <thread>

#include "headgate/base/bytes.hpp"
#include "headgate/config/load.hpp"

namespace headgate::redis::lab {

Appliance::Request::Request(const std::string& key, const std::string& path)
    : bytes_("GET " + path + " HTTP/1.1\r\nHost: a.example\r\nX-Key: " + key + "\r\n\r\n") {
  if (http::scan_request(bytes_, head_) != http::Scan::complete) throw std::logic_error(bytes_);
  request_ = {.peer = base::Address::v4(0xc0000207), .head = &head_, .port = 80};
}

Appliance::Appliance(const config::Redis& settings, const std::string& yaml, uint32_t keys)
    : yaml_("tables: {keys: " + std::to_string(keys) + "}\n" + yaml),
      policy(configure(settings), {.hasher = base::Hasher::with_random_secret()}),
      sync(settings, policy) {
  sync.wait_until_settled();
}

config::Config Appliance::configure(const std::optional<config::Redis>& settings) const {
  // The loader must see a `redis` to give rules a shared scope. Its value is then replaced.
  config::Config config =
      config::load_text((settings ? "redis: {url: 'unix:///replaced'}\n" : "") + yaml_);
  config.redis = settings;
  return config;
}

policy::Verdict Appliance::begin(const Request& request) {
  policy::Request tagged = request.get();
  tagged.cookie = static_cast<uint32_t>(waiting_.size());
  const base::Now now = base::read_clocks();
  policy.decider(0).refresh(now);
  const policy::Decision decision = policy.decider(0).decide(tagged, now);
  if (decision.verdict == policy::Verdict::wait) waiting_.push_back({tagged, decision.wait});
  return decision.verdict;
}

unsigned Appliance::finish() {
  policy::Decider& decider = policy.decider(0);
  unsigned admitted = 0;
  for (size_t left = waiting_.size(); left > 0;) {
    const base::Now now = base::read_clocks();
    decider.refresh(now);
    const std::optional<uint32_t> cookie = decider.next_woken(now);
    if (!cookie) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      continue;
    }
    Waiting& woken = waiting_[*cookie];
    const policy::Decision decision = decider.resume(woken.request, woken.id, now);
    woken.id = decision.wait;
    if (decision.verdict == policy::Verdict::wait) continue;
    admitted += decision.verdict != policy::Verdict::refuse;
    --left;
  }
  waiting_.clear();
  return admitted;
}

unsigned Appliance::admitted(unsigned count, const std::string& key, const std::string& path) {
  const Request request(key, path);
  unsigned total = 0;
  for (unsigned i = 0; i < count; ++i) {
    const policy::Verdict verdict = begin(request);
    total += verdict == policy::Verdict::wait ? finish() : verdict != policy::Verdict::refuse;
  }
  return total;
}

void Appliance::reload(const std::optional<config::Redis>& settings) {
  policy.reload(configure(settings));
  sync.reload(settings);
}

bool Appliance::comes_up() const {
  return eventually([this] { return health().connected; });
}

bool Appliance::goes_down() const {
  return eventually([this] { return health().shards_down > 0; });
}

Words counters(const Server& redis) { return redis.keys("*}:" + std::string(32, '?')); }

long tokens_used(const Server& redis) {
  long total = 0;
  for (const std::string& key : counters(redis)) {
    const std::string value = redis({"GET", key}).text;
    if (value.size() != 5 * sizeof(double)) continue;
    total += std::lround(base::load<double>(&value[8]) / base::load<double>(&value[16]));
  }
  return total;
}

unsigned admitted_in_turn(std::array<Appliance*, 2> hosts, const std::string& key,
                          std::string_view turns) {
  unsigned total = 0;
  for (size_t turn = 0; turn < 20; ++turn) {
    const size_t index = turns[turn % turns.size()] - '0';
    Appliance& host = *hosts[index];
    const Appliance& other = *hosts[1 - index];
    const uint64_t reconciled = host.health().keys;
    const uint64_t heard = other.health().notices_heard;
    if (host.admitted(1, key) == 0) continue;
    eventually([&] { return host.health().keys > reconciled; });
    if (++total == 10) eventually([&] { return other.health().notices_heard > heard; });
  }
  return total;
}

}  // namespace headgate::redis::lab
