#pragma once

#include <string>
#include <string_view>

#include "decide/rig.hpp"
#include "fuzz/promise.hpp"

namespace headgate::test {

/// What a fresh session answers to these bytes, which come in pieces of this size.
inline std::string converse(decide::Rig& rig, decide::Protocol protocol, std::string_view bytes,
                            size_t piece) {
  using namespace std::chrono_literals;
  decide::Session& session = rig.open(protocol);
  std::string answers;
  for (size_t at = 0; at < bytes.size(); at += piece)
    answers += rig.say(session, bytes.substr(at, piece));
  rig.pass(100ms);
  rig.close(session);
  rig.pass(decide::HaproxyRequests::lease);
  const decide::ThreadCounters& counters = rig.broker.counters();
  if (counters.waiting.get() + counters.open.get() + rig.haproxy.open() != 0) {
    abort_if_broken("a closed connection leaves nothing behind");
  }
  return answers;
}

inline void fuzz_session(decide::Protocol protocol, std::string_view bytes) {
  static decide::Rig limiting(R"(
response: {on_allowed: true, cors: ["*"]}
rules:
  - {name: rate, limit: 3/min}
  - {name: slow, match: {path: /slow}, limit: 10/s, algorithm: leaky_bucket}
  - {name: busy, count: in_flight, key: all, limit: 2}
  - {name: cost, key: bearer, cost_header: X-Cost, limit: 100/s})");
  converse(limiting, protocol, bytes, bytes.size());

  static decide::Rig stateless(
      "rules: [{name: r, key: bearer, missing_key: refuse, limit: 1000000/s}]");
  if (converse(stateless, protocol, bytes, bytes.size()) !=
      converse(stateless, protocol, bytes, 1 + bytes.size() % 7)) {
    abort_if_broken("the answers do not depend on how the bytes are cut");
  }
}

}  // namespace headgate::test
