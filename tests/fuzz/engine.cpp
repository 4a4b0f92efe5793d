#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "support/bridge.hpp"

// Frames through the whole engine. An input is a script: most steps make a sound segment near a
// connection's true sequence numbers, since random frames would all stop at the checksum.
namespace {

using namespace headgate;
using net::Side;
using test::Bytes;

constexpr std::string_view rules = R"(
tables: {connections: 16, keys: 64}
inspect: {http: [80, 81], proxy_protocol: 81, max_head: 1KiB}
trusted_proxies: 192.0.2.0/24
rules:
  - {name: a, match: {path: /a}, limit: 2/s}
  - {name: b, match: {path: /b}, limit: 2/s, algorithm: leaky_bucket}
  - {name: c, match: {path: /c}, limit: 1/s, action: drop, key: path}
  - {name: d, match: {path: /d}, limit: 1/s, charge_on_status: 401}
  - {name: e, count: handshakes, limit: 1/s, key: ja4}
  - {name: f, count: open_connections, match: {port: 443}, limit: 1, key: all}
)";

constexpr std::array<std::string_view, 16> phrases{
    "GET /a HTTP/1.1\r\nHost: x\r\n\r\n",
    "GET /b HTTP/1.1\r\nHost: x\r\n\r\n",
    "GET /c HTTP/1.1\r\nHost: x\r\n\r\n",
    "HEAD /d HTTP/1.1\r\nHost: x\r\n\r\n",
    "POST /a HTTP/1.1\r\nHost: x\r\nContent-Length: 40\r\n\r\n",
    "POST /a HTTP/1.1\r\nHost: x\r\n",
    "Transfer-Encoding: chunked\r\n\r\n",
    "Upgrade: x\r\n\r\n",
    "2\r\nab\r\n",
    "0\r\n\r\n",
    "PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n",
    "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok",
    "HTTP/1.1 401 No\r\n",
    "HTTP/1.1 101 OK\r\n\r\n",
    "HTTP/1.1 204 OK\r\n\r\n",
    "\r\n"};

struct Ends {
  test::Path path;
  std::array<uint32_t, 2> next{0xffff'ffe0, 100};
  uint32_t offset = 0;  ///< Of the server's numbers, as the client has them.
};

void require(bool holds) {
  if (!holds) std::abort();
}

policy::Policy& policy_for(unsigned mode) {
  static std::array<std::optional<policy::Policy>, 4> policies;
  const auto flag = [&](int bit) { return Bytes((mode & bit) != 0 ? "true" : "false"); };
  if (!policies[mode]) {
    policies[mode].emplace(config::load_text(Bytes(rules) + "response: {keep_alive: " + flag(1) +
                                             ", on_allowed: " + flag(2) + "}"),
                           policy::Policy::Options{});
  }
  return *policies[mode];
}

Bytes next_frame(FuzzedDataProvider& input, Ends& ends, Side from) {
  const auto form = input.ConsumeIntegral<uint8_t>();
  if (form == 0xff) return input.ConsumeRandomLengthString(200);
  uint32_t& next = ends.next[static_cast<size_t>(from)];
  test::Segment segment{next, ends.next[static_cast<size_t>(net::opposite(from))]};
  if (from == Side::outside) segment.ack += ends.offset;
  for (int n = form & 3; n > 0; --n) segment.data += input.PickValueInArray(phrases);
  if ((form & 4) != 0) segment.data += input.ConsumeRandomLengthString(1200);
  if ((form & 8) != 0) segment.flags = input.ConsumeIntegral<uint8_t>();
  if ((form & 16) != 0) segment.seq += input.ConsumeIntegral<int8_t>();
  if ((form & 32) != 0) segment.ack += input.ConsumeIntegral<int16_t>();
  if ((form & 64) != 0) {
    segment.timestamps = {1, 1};
    segment.sack.emplace_back(segment.ack + input.ConsumeIntegral<uint8_t>(),
                              segment.ack + input.ConsumeIntegral<uint8_t>());
  }
  next =
      segment.seq + segment.data.size() + ((segment.flags & (test::syn | test::fin)) != 0 ? 1 : 0);
  Bytes frame = tcp_frame(ends.path, from, segment);
  if ((form & 0xc0) == 0x80) {
    frame[input.ConsumeIntegralInRange<size_t>(0, frame.size() - 1)] ^=
        input.ConsumeIntegral<char>();
  }
  return frame;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const auto mode = input.ConsumeIntegral<uint8_t>();
  // The policies last, but every limit is as new when an input starts.
  static base::Now now = test::Bridge::first_start;
  now.mono += std::chrono::seconds(2) - now.mono.time_since_epoch() % std::chrono::seconds(1);
  test::Bridge bridge(policy_for(mode & 3), now, mode >= 224);
  bridge.tailroom = (mode & 4) != 0 ? 200 : 0;
  std::array<Ends, 4> all{Ends{}, Ends{{.client = "2001:db8::1", .vlans = {1}, .extension = true}},
                          Ends{{.server_port = 81}}, Ends{{.server_port = 443}}};
  std::vector<std::pair<Side, Bytes>> history;
  bool may_restart = mode < 224;  // Once, since it costs as much as a hundred frames.

  while (input.remaining_bytes() > 0) {
    const auto step = input.ConsumeIntegral<uint8_t>();
    Ends& ends = all[step & 3];
    const Side from = (step & 4) != 0 ? Side::inside : Side::outside;
    if (step == 0xff && std::exchange(may_restart, false)) {
      bridge.restart();
    } else if (step >= 0xf0) {
      bridge.now.mono += std::chrono::milliseconds(4 << (step & 15));
    } else if (step >= 0xe0) {
      ends.path.client_port += (step >> 2) & 1;
      bridge.receive(Side::outside,
                     {tcp_frame(ends.path, Side::outside, {ends.next[0] - 1, 0, test::syn})});
      bridge.receive(Side::inside,
                     {tcp_frame(ends.path, Side::inside,
                                {ends.next[1] - 1, ends.next[0], test::syn | test::ack})});
      for (const Bytes& frame : bridge.sent(Side::outside)) {
        const auto answer = read_frame(ends.path, Side::inside, frame);
        if (answer && (answer->flags & test::syn) != 0)
          ends.offset = answer->seq + 1 - ends.next[1];
      }
    } else if (step >= 0xb8 && step < 0xd8 && !history.empty()) {
      const auto& [side, frame] = history[history.size() - 1 - (step & 7) % history.size()];
      bridge.receive_one(side, frame);
    } else {
      bridge.has_buffers = step < 0xd8;
      history.emplace_back(from, next_frame(input, ends, from));
      const bool is_lost_for_now = step >= 0xa8 && step < 0xb8;
      if (!is_lost_for_now) bridge.receive_one(from, history.back().second);
    }
    if (const std::string_view broken = bridge.engine.broken_invariant(); !broken.empty()) {
      std::fprintf(stderr, "%s\n", Bytes(broken).c_str());
      std::abort();
    }
    for (const Side side : {Side::inside, Side::outside}) bridge.sent(side).clear();
  }
  bridge.engine.stop(bridge.now);
  require(bridge.buffers_out == 0);
  now = bridge.now;
  return 0;
}
