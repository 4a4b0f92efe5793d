#pragma once

#include <gtest/gtest.h>

#include <list>
#include <memory>

#include "support/bridge.hpp"
#include "tcp_end.hpp"

namespace headgate::test {

using engine::Drop;
using engine::Event;
using engine::Uninspected;
using net::Side;
using namespace std::chrono_literals;

inline Bytes get(const Bytes& path = "/", const Bytes& fields = "") {
  return "GET " + path + " HTTP/1.1\r\nHost: a.example\r\n" + fields + "\r\n";
}

inline Bytes post(size_t length, const Bytes& fields = "") {
  return "POST / HTTP/1.1\r\nHost: a.example\r\nContent-Length: " + std::to_string(length) +
         "\r\n" + fields + "\r\n";
}

inline Bytes ok(const Bytes& body = "ok") {
  return "HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

inline size_t occurrences(const Bytes& text, const Bytes& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != Bytes::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

struct Dial {
  Path path;
  uint32_t client_start = 1000;
  uint32_t server_start = 5000;
  uint16_t mss = 1460;
  bool timestamps = true;
  bool one_way = false;  ///< The server's segments reach the client without crossing the bridge.
  bool unseen = false;   ///< The handshake was before the bridge's time.
};

class Wire;

/// Both ends of a connection, moved by hand.
struct Talk {
  Wire& wire;
  Dial dial;
  TcpEnd client;
  TcpEnd server;

  Segment send(const Bytes& data = {}, uint8_t flags = ack) {
    return resend(client.segment(data, flags));
  }
  Segment resend(Segment segment);
  /// Where the bridge did not see the handshake, repeats it twice if nothing comes of it.
  void send_patiently(const Bytes& data);
  Segment respond(const Bytes& data = {}, uint8_t flags = ack) {
    return respond_again(server.segment(data, flags));
  }
  Segment respond_again(Segment segment);

  /// A request, and the server's response if all of it arrives. Returns the status.
  int exchange(const Bytes& request = get(), const Bytes& response = ok()) {
    const size_t had = client.received.size();
    send_patiently(request);
    if (server.received.ends_with(request) && server.received.size() > answered_) respond(response);
    answered_ = server.received.size();
    return client.received.size() < had + 12 ? 0 : std::stoi(client.received.substr(had + 9, 3));
  }

  [[nodiscard]] size_t requests() const { return occurrences(server.received, "\r\n\r\n"); }

  size_t answered_ = 0;
};

class Wire : public testing::Test {
 public:
  void load(std::string_view yaml, bool watch_only = false) {
    talks_.clear();
    knows_direct_return_ = false;
    bridge = std::make_unique<Bridge>(yaml, watch_only);
  }

  void reload(std::string_view yaml) {
    bridge->policy.reload(Bridge::with_small_tables(yaml));
    wait(1ms);
  }

  /// A connection that has sent nothing yet.
  Talk& prepare(Dial dial = {}) {
    if (dial.path.client_port == Path{}.client_port) dial.path.client_port += ++dialled_;
    Talk& talk = talks_.emplace_front(Talk{*this, dial});
    talk.client.acked = talk.client.next_sent = dial.client_start;
    talk.server.acked = talk.server.next_sent = dial.server_start;
    talk.client.uses_timestamps = talk.server.uses_timestamps = dial.timestamps;
    talk.server.clock = 7000;
    return talk;
  }

  Talk& connect(const Dial& dial = {}) {
    if (dial.one_way) learn_direct_return(dial.path);
    Talk& talk = prepare(dial);
    Segment opening = talk.client.segment({}, syn);
    opening.options = be16(0x0204) + be16(dial.mss);
    if (dial.unseen) {
      talk.server.take(opening);
      talk.client.take(talk.server.segment({}, syn | ack));
      return talk;
    }
    talk.resend(opening);
    if (talk.server.log.empty()) return talk;
    talk.respond({}, syn | ack);
    talk.send();
    return talk;
  }

  /// Lets the bridge find out, on a connection of nobody's, that this server does not answer by it.
  void learn_direct_return(Path path) {
    if (std::exchange(knows_direct_return_, true)) return;
    path.client_port = 1;
    bridge->receive(Side::outside, {tcp_frame(path, Side::outside, {.flags = syn}),
                                    tcp_frame(path, Side::outside, {1, 1, ack, "\r\n"})});
    bridge->wait(1s);
    bridge->sent(Side::inside).clear();
  }

  void inject(Side from, const Bytes& frame) {
    bridge->receive(from, {frame});
    deliver();
  }

  void wait(base::Duration length) {
    bridge->wait(length);
    deliver();
  }

  /// Hands what the bridge has sent to the ends, or to `strays`.
  void deliver() {
    for (const Side to : {Side::inside, Side::outside}) {
      for (const Bytes& frame : std::exchange(bridge->sent(to), {})) {
        if (to == losing_toward) continue;
        if (!hand_over(to, frame)) strays.push_back(frame);
      }
    }
    for (Talk* talk : std::exchange(challenged_, {})) talk->respond();
  }

  [[nodiscard]] auto requests() const { return bridge->policy.stats().requests; }
  [[nodiscard]] const engine::Stats& stats() const { return bridge->engine.stats(); }
  [[nodiscard]] uint64_t count(Drop reason) const { return stats().drops[reason].get(); }
  [[nodiscard]] uint64_t count(Event event) const { return stats().events[event].get(); }
  [[nodiscard]] uint64_t count(Uninspected why) const { return stats().uninspected[why].get(); }

  std::unique_ptr<Bridge> bridge;
  std::optional<Side> losing_toward;
  std::vector<Bytes> strays;

 protected:
  void TearDown() override {
    if (!bridge) return;
    EXPECT_EQ(bridge->engine.broken_invariant(), "");
    for (const Talk& talk : talks_) EXPECT_EQ(talk.client.acks_of_unsent, 0);
    bridge->engine.stop(bridge->now);
    EXPECT_EQ(bridge->buffers_out, 0) << "buffers leaked";
  }

 private:
  bool hand_over(Side to, const Bytes& frame) {
    for (Talk& talk : talks_) {
      if (frame.find(talk.dial.path.ports(net::opposite(to))) > 100) continue;
      if (const auto segment = read_frame(talk.dial.path, net::opposite(to), frame)) {
        TcpEnd& end = to == Side::inside ? talk.server : talk.client;
        if (!end.take(*segment) && to == Side::inside && segment->flags == ack && !end.got_reset) {
          challenged_.push_back(&talk);
        }
        return true;
      }
    }
    return false;
  }

  std::list<Talk> talks_;
  std::vector<Talk*> challenged_;  // Their servers must acknowledge an unacceptable segment.
  uint16_t dialled_ = 0;
  bool knows_direct_return_ = false;
};

inline Segment Talk::resend(Segment segment) {
  if (segment.timestamps) segment.timestamps = {++client.clock, client.recent_timestamp};
  segment.ack = client.next_wanted;
  wire.inject(Side::outside, tcp_frame(dial.path, Side::outside, segment));
  return segment;
}

inline void Talk::send_patiently(const Bytes& data) {
  const size_t had = client.received.size();
  const Segment sent = send(data);
  for (int tries = 0; tries < 2 && dial.unseen && server.next_wanted != client.next_sent &&
                      client.received.size() == had && !client.got_reset;
       ++tries) {
    wire.wait(600ms);
    resend(sent);
  }
}

inline Segment Talk::respond_again(Segment segment) {
  if (segment.timestamps) segment.timestamps = {++server.clock, server.recent_timestamp};
  segment.ack = server.next_wanted;
  if (dial.one_way) {
    client.take(segment);
  } else {
    wire.inject(Side::inside, tcp_frame(dial.path, Side::inside, segment));
  }
  return segment;
}

constexpr std::string_view one_a_minute = "rules: [{name: r, limit: 1/min}]\n";
constexpr std::string_view two_a_minute = "rules: [{name: r, limit: 2/min}]\n";

}  // namespace headgate::test
