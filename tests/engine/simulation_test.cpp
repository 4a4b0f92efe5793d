#include <fmt/format.h>

#include <cstdlib>

#include "lossy_link.hpp"
#include "wire.hpp"

// Both ends of a connection over bad links. A failure names its seed, and SIMULATION_SEEDS runs
// more.
namespace headgate::test {
namespace {

struct Scene {
  bool keep_alive = false;
  bool on_allowed = false;
  bool leaky = false;
};

class Simulation : public Wire {
 protected:
  void run_seeds(const Scene& scene) {
    const char* more = std::getenv("SIMULATION_SEEDS");
    for (unsigned seed = 0; seed < (more != nullptr ? std::stoul(more) : 40) && !HasFailure();
         ++seed) {
      SCOPED_TRACE(fmt::format("seed {}", seed));
      run(scene, seed);
    }
  }

 private:
  struct Exchange {
    Bytes head, body, response;
    bool refused;
  };

  size_t pick(size_t below) { return random_() % below; }

  Bytes noise(size_t size) {
    const Bytes alphabet = get() + ok();
    Bytes bytes(size, ' ');
    for (size_t i = 0, shift = pick(99); i < size; ++i)
      bytes[i] = alphabet[(i + shift + i / 997) % alphabet.size()];
    return bytes;
  }

  Bytes chunks() {
    Bytes bytes;
    for (size_t n = pick(4); n > 0; --n) {
      const size_t size = 1 + pick(pick(2) == 0 ? 20 : 3000);
      bytes += fmt::format("{:x}\r\n{}\r\n", size, noise(size));
    }
    return bytes + (pick(2) == 0 ? "0\r\n\r\n" : "0\r\nT: x\r\n\r\n");
  }

  Exchange invent(bool refused, bool may_chunk) {
    Exchange made{.refused = refused};
    const size_t kind = pick(may_chunk ? 4 : 3);
    const Bytes method = kind == 0 ? "HEAD" : kind == 1 ? "GET" : "POST";
    made.head = fmt::format("{} /{} HTTP/1.1\r\nHost: a\r\n", method, refused ? "no" : "yes");
    if (kind >= 2) made.body = kind == 2 ? noise(pick(4000)) : chunks();
    if (kind == 2) made.head += fmt::format("Content-Length: {}\r\n", made.body.size());
    made.head += kind == 3 ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n";

    const bool chunked = pick(3) == 0;
    const Bytes body = chunked ? chunks() : noise(pick(pick(2) == 0 ? 9 : 9000));
    made.response = "HTTP/1.1 200 OK\r\n" +
                    (chunked ? "Transfer-Encoding: chunked"
                             : "Content-Length: " + std::to_string(body.size())) +
                    "\r\n\r\n" + (kind == 0 ? "" : body);
    return made;
  }

  void begin(const Scene& scene, unsigned seed) {
    random_.seed(seed);
    load(
        fmt::format("response: {{keep_alive: {}, on_allowed: {}, headers: ratelimit}}\n"
                    "rules: [{{name: 'no', match: {{path: /no}}, limit: 1/day}},"
                    "{{name: 'yes', match: {{path: /yes}}, limit: {}}}]",
                    scene.keep_alive, scene.on_allowed,
                    scene.leaky ? "20/s, algorithm: leaky_bucket" : "1000/day"));
    bridge->tailroom = pick(2) * 300;
    connect().exchange(get("/no"));
    const auto near_wrap = [&] {
      return static_cast<uint32_t>(pick(2) == 0 ? random_() : -pick(9000));
    };
    const Talk& talk = connect(
        {.client_start = near_wrap(), .server_start = near_wrap(), .timestamps = pick(2) == 0});
    path_ = talk.dial.path;
    client_ = {talk.client};
    server_ = {talk.server};
    for (Sender* end : {&client_, &server_}) {
      end->first = end->acked = end->next_sent;
      end->window = pick(3) == 0 ? 200 + pick(2000) : 0xffff;
    }
    script_.clear();
    refused_heads_.clear();
    const size_t count = 2 + pick(24);
    for (size_t i = 0; i < count; ++i) {
      const bool refused = scene.keep_alive ? pick(2) == 0 : i + 1 == count;
      script_.push_back(invent(refused, !refused || !scene.keep_alive));
    }
  }

  /// The size of a segment. A refused head is kept whole where the connection is to survive it.
  size_t cut(size_t offset, bool spares_heads) {
    size_t end = offset + 1 + pick(pick(3) == 0 ? 40 : 1400);
    for (const auto& [from, to] : refused_heads_) {
      if (spares_heads && from < end && end < to) end = from > offset ? from : to;
    }
    return end - offset;
  }

  /// How many of the script's responses the client has whole. Fails on any other bytes.
  size_t check_responses(const Scene& scene) {
    std::string_view rest = client_.received;
    for (size_t i = 0; i < script_.size(); ++i) {
      const Exchange& exchange = script_[i];
      const size_t head_end = rest.find("\r\n\r\n");
      if (head_end == rest.npos) return i;
      size_t size = head_end + 4;
      if (exchange.refused) {
        EXPECT_TRUE(rest.starts_with("HTTP/1.1 429 ")) << i;
        if (!exchange.head.starts_with("HEAD")) size = rest.find('}') + 1;
        if (size == 0) return i;
      } else {
        const size_t own = exchange.response.find("\r\n\r\n");
        size += exchange.response.size() - own - 4;
        if (rest.size() < size) return i;
        const Bytes added(rest.substr(own, head_end - own));
        EXPECT_EQ(Bytes(rest.substr(0, own)) + Bytes(rest.substr(head_end, size - head_end)),
                  exchange.response);
        headers_ += added.empty() ? 0 : 1;
        EXPECT_EQ(occurrences(added, "\r\nRateLimit-"), added.empty() || !scene.on_allowed ? 0 : 3);
      }
      rest.remove_prefix(size);
    }
    EXPECT_EQ(rest, "");
    return script_.size();
  }

  void carry(LossyLink& in, Side from, LossyLink& out, Sender& receiver, LossyLink& back) {
    bridge->receive(from, in.tick());
    EXPECT_EQ(bridge->engine.broken_invariant(), "");
    for (const Bytes& frame : std::exchange(bridge->sent(net::opposite(from)), {})) out.put(frame);
    for (const Bytes& frame : out.tick()) {
      const std::optional<Segment> segment = read_frame(path_, from, frame);
      ASSERT_TRUE(segment) << "a frame is damaged";
      EXPECT_LE(segment->data.size(), 1448);
      if (!receiver.receive(*segment) || (receiver.got_reset && (segment->flags & rst) != 0))
        continue;
      back.put(tcp_frame(path_, net::opposite(from), receiver.acknowledgment()));
    }
  }

  void run(const Scene& scene, unsigned seed) {
    begin(scene, seed);
    const auto link = [&] { return LossyLink(random_, pick(3) == 0 ? 0 : pick(12)); };
    LossyLink from_client = link(), to_server = link(), from_server = link(), to_client = link();
    const size_t depth = pick(2) == 0 ? 1 : 1 + pick(20);
    Bytes for_server;
    std::deque<std::pair<size_t, Bytes>> due;  // Responses, by how much the server must have first.
    size_t asked = 0;
    size_t answered = 0;

    for (int tick = 0; tick < 20'000 && answered < script_.size() && !HasFailure(); ++tick) {
      for (; asked < std::min(script_.size(), answered + depth); ++asked) {
        const Exchange& next = script_[asked];
        if (next.refused)
          refused_heads_.emplace_back(client_.stream.size(),
                                      client_.stream.size() + next.head.size());
        client_.stream += next.head + next.body;
        if (next.refused) continue;
        for_server += next.head + next.body;
        due.emplace_back(for_server.size(), next.response);
      }
      for (; !due.empty() && server_.received.size() >= due.front().first; due.pop_front()) {
        server_.stream += due.front().second;
      }
      if (scene.keep_alive) client_.peer_window = 0xffff;  // A window's edge would cut a head.
      for (const Segment& segment :
           client_.tick([&](size_t at) { return cut(at, scene.keep_alive); })) {
        from_client.put(tcp_frame(path_, Side::outside, segment));
      }
      for (const Segment& segment : server_.tick([&](size_t at) { return cut(at, false); })) {
        from_server.put(tcp_frame(path_, Side::inside, segment));
      }
      const size_t had = client_.received.size();
      carry(from_client, Side::outside, to_server, server_, from_server);
      carry(from_server, Side::inside, to_client, client_, from_client);
      bridge->wait(10ms);
      headers_ = 0;
      if (client_.received.size() != had) answered = check_responses(scene);
    }
    expect_outcome(scene, answered, for_server);
  }

  void expect_outcome(const Scene& scene, size_t answered, const Bytes& for_server) {
    EXPECT_EQ(answered, script_.size());
    EXPECT_EQ(client_.acks_of_unsent + server_.acks_of_unsent, 0);
    EXPECT_EQ(server_.received.substr(0, for_server.size()), for_server);
    EXPECT_LT(server_.received.size() - for_server.size(),
              scene.keep_alive ? 1 : script_.back().head.size());
    EXPECT_FALSE(client_.got_reset || server_.got_fin);
    EXPECT_EQ(requests().seen, 1 + script_.size());
    EXPECT_EQ(requests().refused, refused_heads_.size());
    const size_t allowed = script_.size() - refused_heads_.size();
    EXPECT_EQ(headers_ + count(Event::quota_headers_skipped), scene.on_allowed ? allowed : 0);
  }

  std::mt19937 random_;
  Path path_;
  Sender client_;
  Sender server_;
  std::vector<Exchange> script_;
  std::vector<std::pair<size_t, size_t>> refused_heads_;
  size_t headers_ = 0;
};

TEST_F(Simulation, CutRepeatedAndReorderedStreamGetsTheUncutDecisions) { run_seeds({}); }
TEST_F(Simulation, DelayedRequestsArriveWhole) { run_seeds({.leaky = true}); }
TEST_F(Simulation, QuotaHeadersAreTheOnlyChange) { run_seeds({.on_allowed = true}); }
TEST_F(Simulation, RepliesTakeTheirRequestsPlaces) { run_seeds({.keep_alive = true}); }
TEST_F(Simulation, EverythingAtOnce) { run_seeds({true, true, true}); }

}  // namespace
}  // namespace headgate::test
