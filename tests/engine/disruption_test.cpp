#include <fmt/format.h>

#include <cstdlib>

#include "lossy_link.hpp"

// One connection over bad links, from its handshake on, while the engine is killed, restarted,
// bypassed and reloaded, and somebody forges segments. A failure names its seed. SIMULATION_SEEDS
// runs more, from SIMULATION_FIRST on.
namespace headgate::test {
namespace {

using net::Side;
using namespace std::chrono_literals;

constexpr auto tick_length = 5ms;
constexpr int max_ticks = 8000;

/// Bit 0 is keep_alive, 1 on_allowed, 2 a leaky bucket, and 3 takes the port out of inspect.http.
config::Config settings(unsigned bits) {
  return config::load_text(fmt::format(
      "tables: {{connections: 16, keys: 64}}\ninspect: {{http: {}}}\n"
      "response: {{keep_alive: {}, on_allowed: {}, headers: ratelimit}}\nrules:\n"
      "- {{name: late, match: {{path: /late/*}}, limit: 1000/s}}\n"
      "- {{name: forged, match: {{path: /forged}}, limit: 1000/s}}\n"
      "- {{name: spent, match: {{path: [/early/no/*, /late/no/*]}}, key: all, limit: 1/min}}\n"
      "- {{name: paced, match: {{path: /early/*}}, key: all, limit: {}}}\n",
      (bits & 8) != 0 ? 81 : 80, (bits & 1) != 0, (bits & 2) != 0,
      (bits & 4) != 0 ? "50/s, algorithm: leaky_bucket, queue: 100" : "1000/s"));
}

/// The policy lasts through all seeds. Each starts at a time by which every limit is as new.
class Site {
 public:
  explicit Site(bool shortcuts = true)
      : takes_shortcuts(shortcuts), policy(settings(0), {.takes_shortcuts = shortcuts}) {
    for (unsigned bits = 0; bits < 16; ++bits) configs_.push_back(settings(bits));
  }

  void configure(unsigned bits, base::Now now) {
    if (std::exchange(bits_, bits) == bits) return;
    policy.reload(configs_[bits]);
    policy.decider(0).refresh(now);
    policy.maintain(now);
  }

  const bool takes_shortcuts;
  policy::Policy policy;

 private:
  std::vector<config::Config> configs_;
  unsigned bits_ = 0;
};

/// A TCP with a handshake, which resets what it has no connection for.
struct Peer : Sender {
  enum class State : uint8_t { closed, opening, open };

  Peer(bool serves, uint32_t start, bool timestamps) : is_server(serves) {
    first = acked = next_sent = start + 1;
    uses_timestamps = timestamps;
    state = serves ? State::closed : State::opening;
  }

  Segment opening() {
    Segment made = segment({}, is_server ? ack : 0);
    made.seq = first - 1;
    made.flags |= syn;
    made.options = be32(0x0204'05b4);
    return made;
  }

  std::optional<Segment> answer(const Segment& in) {
    if ((in.flags & rst) != 0) {
      if (state == State::open || (is_server && state == State::opening)) receive(in);
      return std::nullopt;
    }
    const bool is_syn = (in.flags & syn) != 0;
    if (is_syn && state != State::open && !got_reset) {
      receive(in);
      state = is_server ? State::opening : State::open;
      return is_server ? opening() : acknowledgment();
    }
    if (is_server && state == State::opening && in.ack == first) state = State::open;
    if (state != State::open || got_reset)
      return Segment{in.ack, 0, rst, {}, 0, segment().timestamps};
    if (got_fin) return std::nullopt;
    return is_syn || receive(in) ? std::optional(acknowledgment()) : std::nullopt;
  }

  [[nodiscard]] bool has_unacknowledged() const { return acked - first < stream.size(); }

  bool is_server;
  State state;
};

struct Totals {
  uint64_t crashes = 0, restarts = 0, bypasses = 0, reloads = 0, forgeries = 0;
  uint64_t responses = 0, finished = 0, changed_and_reset = 0, most_uncounted = 0;
  uint64_t answered_twice = 0;
};

class Run {
 public:
  Run(Site& site, unsigned seed, Totals& totals)
      : site_(site),
        totals_(totals),
        random_(seed),
        bits_(seed / 4 % 8),
        bridge_(site.policy,
                {Bridge::first_start.mono + seed * 3min, Bridge::first_start.unix_offset}, false,
                site.takes_shortcuts) {
    site.configure(bits_, bridge_.now);
    bridge_.tailroom = pick(2) * 300;
    for (Peer* end : {&client_, &server_}) end->window = pick(3) == 0 ? 500 + pick(2000) : 0xffff;
    for (size_t n = pick(4); n > 0; --n) disruptions_.push_back(pick(pick(2) == 0 ? 20 : 150));
    std::ranges::sort(disruptions_, std::greater());
  }

  /// Returns the frames that the engine has sent.
  std::vector<Bytes> play() {
    const policy::Stats before = site_.policy.stats();
    for (; tick_ < max_ticks && !is_over() && !testing::Test::HasFailure(); ++tick_) {
      disrupt();
      ask();
      transmit(client_, Side::outside);
      transmit(server_, Side::inside);
      carry(Side::outside);
      carry(Side::inside);
      serve();
      read_responses();
      bridge_.now.mono += tick_length;
      if (tick_ >= stalled_until_) bridge_.engine.advance(bridge_.now);
      EXPECT_EQ(bridge_.engine.broken_invariant(), "");
    }
    judge(before, site_.policy.stats());
    bridge_.engine.stop(bridge_.now);
    EXPECT_EQ(bridge_.buffers_out, 0);
    return std::move(sent_);
  }

 private:
  struct Exchange {
    size_t at;  ///< In the client's stream.
    Bytes request, response;
    bool refusable, late, is_head;
  };

  size_t pick(size_t below) { return random_() % below; }
  uint32_t near_wrap() { return pick(2) == 0 ? random_() : -pick(9000); }
  LossyLink link() { return {random_, static_cast<unsigned>(pick(3) == 0 ? 0 : pick(10))}; }
  [[nodiscard]] bool is_calm() const { return disruptions_.empty() && tick_ > calm_at_ + 6; }
  [[nodiscard]] bool is_cut_off() const { return client_.got_reset || client_.got_fin; }
  [[nodiscard]] bool is_over() const {
    const bool is_idle = !client_.has_unacknowledged() && !server_.has_unacknowledged() &&
                         client_.state == Peer::State::open && tick_ > progress_at_ + 700;
    return is_calm() && (answered_ == length_ || is_cut_off() || is_idle);
  }

  void disrupt() {
    if (tick_ == reload_at_) site_.configure(bits_, bridge_.now);
    if (forges_ && pick(16) == 0) forge();
    if (disruptions_.empty() || disruptions_.back() > tick_) return;
    disruptions_.pop_back();
    const int until = tick_ + pick(pick(2) == 0 ? 3 : 40);
    calm_at_ = std::max(calm_at_, until);
    const size_t kind = pick(5);
    if (traces_) fmt::print("{:4} * disruption {} until {}\n", tick_, kind, until);
    if (kind == 4) {
      ++totals_.reloads;
      site_.configure(bits_ ^ (pick(2) == 0 ? 8 : 1 + pick(3)), bridge_.now);
      reload_at_ = until + 1;
      return;
    }
    handshake_disrupted_ |= server_.state != Peer::State::open;
    went_round_ = true;
    if (kind == 3) {
      ++totals_.bypasses;
      leaks_until_ = until;  // As through a second bridge, which takes some of the frames.
      return;
    }
    stalled_until_ = std::max(stalled_until_, until);
    ++(kind == 0 ? totals_.crashes : kind == 1 ? totals_.restarts : totals_.bypasses);
    crashed_ |= kind == 0;
    if (kind == 0) bridge_.crash();
    // A response's missing segment is not saved, so a 429 that is owed behind it has no place.
    lost_reply_ |= kind == 1 && depth_ > 1 && bridge_.engine.stats().held_frames.get() > 0;
    if (kind == 1) bridge_.restart();
  }

  /// A request in another's name, with or without a SYN before it.
  void forge() {
    Path path = victim_;
    path.client_port += pick(3);
    const uint32_t seq = random_();
    std::vector<Bytes> burst;
    if (pick(2) == 0) burst.push_back(tcp_frame(path, Side::outside, {seq - 1, 0, syn}));
    burst.push_back(tcp_frame(
        path, Side::outside,
        {seq, static_cast<uint32_t>(random_()), ack, "GET /forged HTTP/1.1\r\nHost: a\r\n\r\n"}));
    if (tick_ < stalled_until_) return;
    ++totals_.forgeries;
    bridge_.receive(Side::outside, burst);
  }

  /// The server's and the victim's part in a forged connection.
  void take_forged(Side from, const Bytes& frame) {
    Path path = victim_;
    path.client_port = base::load_be16(&frame[from == Side::outside ? 34 : 36]);
    const Segment in = read_frame(path, from, frame).value();
    if (from == Side::inside) {
      EXPECT_TRUE(in.flags == rst || in.flags == (syn | ack)) << "the victim was sent a reply";
    } else if ((in.flags & rst) == 0 && pick(20) != 0) {
      const Segment answer = in.flags == syn
                                 ? Segment{static_cast<uint32_t>(random_()), in.seq + 1, syn | ack}
                                 : Segment{in.ack, 0, rst};
      answers_to_forged_.push_back(tcp_frame(path, Side::inside, answer));
    }
  }

  Bytes noise(size_t size, std::string_view alphabet) {
    Bytes bytes;
    for (bytes = alphabet.substr(pick(alphabet.size())); bytes.size() < size;) bytes += alphabet;
    bytes.resize(size);
    return bytes;
  }

  Bytes framed(const Bytes& body, bool chunked) {
    if (!chunked) return fmt::format("Content-Length: {}\r\n\r\n{}", body.size(), body);
    return fmt::format("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}.\r\n0\r\n\r\n",
                       body.size() + 1, body);
  }

  void ask() {
    // The last requests are kept for when the engine is left alone, and must then be counted.
    const size_t wanted = std::min(answered_ + depth_, is_calm() ? length_ : length_ / 2);
    while (client_.state == Peer::State::open && script_.size() < wanted) {
      const size_t kind = pick(4);
      Exchange next{.at = client_.stream.size(),
                    .refusable = pick((bits_ & 1) != 0 ? 3 : 12) == 0,
                    .late = is_calm(),
                    .is_head = kind == 0};
      next.request =
          fmt::format("{} /{}/{}/{} HTTP/1.1\r\nHost: a\r\n",
                      kind == 0   ? "HEAD"
                      : kind == 1 ? "POST"
                                  : "GET",
                      next.late ? "late" : "early", next.refusable ? "no" : "yes", script_.size());
      // An honest upload may quote requests, but not one directly after another.
      const Bytes upload =
          (uploads_requests_ ? "" : "\xff\x01") + Bytes("GET / HTTP/1.1\r\nHost: x\r\n\r\n");
      next.request += kind == 1 ? framed(noise(pick(2500), upload), pick(3) == 0) : "\r\n";
      next.response =
          "HTTP/1.1 200 OK\r\n" +
          framed(noise(pick(pick(2) == 0 ? 9 : 4000), "0123456789\r\nabcdefg"), pick(3) == 0);
      if (next.is_head) next.response.resize(next.response.find("\r\n\r\n") + 4);
      client_.stream += next.request;
      script_.push_back(std::move(next));
    }
  }

  /// The size of a segment. A client that evades makes each one start inside a head.
  size_t cut(size_t offset, Side from) {
    if (from == Side::outside && evades_) {
      for (const Exchange& exchange : script_) {
        const size_t inside = exchange.at + 5 + exchange.at % 24;
        if (inside > offset) return std::min<size_t>(inside - offset, 1400);
      }
    }
    return pick(6) == 0 ? 1 + pick(40) : 1400 - pick(2) * pick(1000);
  }

  void transmit(Peer& peer, Side from) {
    LossyLink& out = links_[static_cast<size_t>(from)].before;
    if (peer.state == Peer::State::opening && tick_ % 20 == 0 && !peer.got_reset) {
      out.put(tcp_frame(path_, from, peer.opening()));
    }
    if (peer.state != Peer::State::open || peer.got_fin) return;
    // A reset can be lost. The client's keep-alive probes must then draw another.
    if (from == Side::outside && server_.got_reset && tick_ % 200 == 0) {
      out.put(tcp_frame(path_, from, peer.acknowledgment()));
    }
    for (const Segment& segment : peer.tick([&](size_t at) { return cut(at, from); })) {
      out.put(tcp_frame(path_, from, segment));
    }
  }

  void carry(Side from) {
    auto& [before, after] = links_[static_cast<size_t>(from)];
    std::vector<Bytes> burst = before.tick();
    std::erase_if(burst, [&](const Bytes& frame) {
      const bool goes_round = tick_ < stalled_until_ || (tick_ < leaks_until_ && pick(2) == 0);
      if (goes_round) after.put(frame);
      return goes_round;
    });
    if (from == Side::inside) {
      if (tick_ >= stalled_until_) std::ranges::move(answers_to_forged_, std::back_inserter(burst));
      answers_to_forged_.clear();
    }
    if (!burst.empty()) {
      bridge_.receive(from, burst);
      EXPECT_EQ(bridge_.engine.broken_invariant(), "");
    }
    for (auto& sent = bridge_.sent(net::opposite(from)); !sent.empty(); sent.pop_front()) {
      const bool is_forged = base::load_be16(&sent[0][from == Side::outside ? 34 : 36]) < 100;
      is_forged ? take_forged(from, sent[0]) : after.put(sent[0]);
      sent_.push_back(std::move(sent[0]));
    }
    for (const Bytes& frame : after.tick()) {
      const std::optional<Segment> segment = read_frame(path_, from, frame);
      ASSERT_TRUE(segment) << "a frame is damaged";
      if (traces_) trace(from, *segment);
      if (from == Side::inside && is_second_answer(*segment)) {
        ++totals_.answered_twice;
        client_.got_fin = true;
      }
      if (from == Side::inside && client_.state == Peer::State::opening) {
        is_offset_ = segment->seq != server_.first - 1;
      }
      if (const auto answer = (from == Side::outside ? server_ : client_).answer(*segment)) {
        const Side back = net::opposite(from);
        links_[static_cast<size_t>(back)].before.put(tcp_frame(path_, back, *answer));
      }
    }
  }

  /// With two paths at once, one copy of a request can be served by the other path while the engine
  /// refuses another. Nothing tells the engine so, and docs/guarantees.md leaves the case out.
  [[nodiscard]] bool is_second_answer(const Segment& in) const {
    const uint32_t at = in.seq - server_.first;
    return leaks_until_ != 0 && !is_offset_ && !client_.got_fin && (in.flags & fin) != 0 &&
           in.data.starts_with("HTTP/1.1 429") && at < client_.received.size() &&
           !agree(std::string_view(client_.received).substr(at), in.data);
  }

  void trace(Side from, const Segment& in) const {
    const bool inward = from == Side::outside;
    fmt::print("{:4} {} flags {:2x} seq {} ack {} size {} {:?}{}\n", tick_,
               inward ? "to server" : "to client", in.flags,
               in.seq - (inward ? client_ : server_).first,
               in.ack - (inward ? server_ : client_).first, in.data.size(), in.data.substr(0, 24),
               tick_ < stalled_until_ ? " (bypass)" : "");
  }

  /// The server must get the client's requests as they were sent, less some that may be refused.
  void serve() {
    while (server_read_ < server_.received.size()) {
      const std::string_view rest = std::string_view(server_.received).substr(server_read_);
      size_t next = served_;
      while (next < script_.size() && !agree(rest, script_[next].request) &&
             script_[next].refusable)
        ++next;
      ASSERT_TRUE(next < script_.size() && agree(rest, script_[next].request))
          << "the server got a wrong byte";
      if (rest.size() < script_[next].request.size()) return;
      server_read_ += script_[next].request.size();
      server_.stream += script_[next].response;
      served_late_ += script_[next].late;
      served_ = next + 1;
    }
  }

  static bool agree(std::string_view a, std::string_view b) {
    return a.substr(0, b.size()) == b.substr(0, a.size());
  }

  [[nodiscard]] bool follows_refusable() const {
    return std::any_of(script_.begin(), script_.begin() + answered_,
                       [](const Exchange& exchange) { return exchange.refusable; });
  }

  /// How many bytes the next response has, if they have all come.
  std::optional<size_t> match(std::string_view rest, const Exchange& exchange) {
    if (rest.starts_with("HTTP/1.1 429 ")) {
      const size_t head_end = rest.find("\r\n\r\n");
      if (head_end == rest.npos) return std::nullopt;
      // One that closes may be meant for another request, if the engine has missed some.
      const bool closes = rest.substr(0, head_end).ends_with("Connection: close");
      const bool missed_some = went_round_ || reload_at_ >= 0;
      EXPECT_TRUE(exchange.refusable ||
                  (closes && missed_some && (depth_ > 1 || follows_refusable())));
      if (exchange.is_head && !closes) return head_end + 4;
      EXPECT_TRUE(agree(rest.substr(head_end + 4), R"({"error":"rate_limit_exceeded","message")"));
      const size_t end = rest.find('}');
      return end == rest.npos ? std::nullopt : std::optional(end + 1);
    }
    if (agree(rest, "HTTP/1.1 429 ")) return std::nullopt;
    const std::string_view response = exchange.response;
    const size_t own = response.find("\r\n\r\n") + 2;
    size_t at = own;
    while (at < rest.size() && agree(rest.substr(at), "RateLimit-")) {
      const size_t line_end = rest.find("\r\n", at);
      if (line_end == rest.npos) return std::nullopt;
      at = line_end + 2;
    }
    EXPECT_TRUE(agree(rest, response.substr(0, own)) &&
                (at >= rest.size() || agree(rest.substr(at), response.substr(own))))
        << "the client got a wrong byte: " << rest.substr(0, 200);
    const size_t size = at + response.size() - own;
    return size <= rest.size() ? std::optional(size) : std::nullopt;
  }

  void read_responses() {
    if (std::exchange(client_had_, client_.received.size()) == client_had_) return;
    progress_at_ = tick_;
    while (client_read_ < client_had_ && !testing::Test::HasFailure()) {
      ASSERT_LT(answered_, script_.size()) << "a response to no request";
      const auto size =
          match(std::string_view(client_.received).substr(client_read_), script_[answered_]);
      if (!size) return;
      client_read_ += *size;
      ++answered_;
      ++totals_.responses;
    }
  }

  void judge(const policy::Stats& before, const policy::Stats& after) {
    const auto matched = [&](size_t rule) {
      return after.rules[rule].matched - before.rules[rule].matched;
    };
    EXPECT_EQ(matched(1), 0) << "a forged request was charged";
    const uint64_t uncounted = served_late_ - std::min(served_late_, matched(0));
    EXPECT_LE(uncounted, went_round_ || reload_at_ >= 0 ? 2 : 0) << "went uncounted";
    totals_.most_uncounted = std::max(totals_.most_uncounted, uncounted);

    const bool finished = answered_ == length_ || client_.got_fin;
    const bool is_honest = depth_ == 1 && !uploads_requests_ && leaks_until_ == 0;
    // A refusal's backend is reset at once, so only the engine can repeat the reply.
    const bool lost_refusal =
        server_.got_reset && answered_ < script_.size() && script_[answered_].refusable;
    const bool may_break =
        is_offset_
            ? crashed_ || handshake_disrupted_ || lost_reply_ || (went_round_ && lost_refusal)
            : (went_round_ || reload_at_ >= 0) && (!is_honest || lost_refusal);
    EXPECT_TRUE(finished || may_break) << "the connection broke";
    EXPECT_TRUE(tick_ < max_ticks || testing::Test::HasFailure()) << "the connection hangs";
    totals_.finished += finished;
    totals_.changed_and_reset += is_offset_ && crashed_ && client_.got_reset;
  }

  struct Cable {
    LossyLink before, after;  // The engine.
  };

  Site& site_;
  Totals& totals_;
  std::mt19937 random_;
  const unsigned bits_;
  Bridge bridge_;
  const bool traces_ = std::getenv("SIMULATION_TRACE") != nullptr;

  const Path path_;
  const Path victim_{.client = "198.51.100.9", .client_port = 10};
  const bool timestamps_ = pick(2) == 0;
  const bool forges_ = pick(4) == 0;
  const bool evades_ = pick(4) == 0;
  const bool uploads_requests_ = pick(4) == 0;
  const size_t length_ = 4 + pick(14);
  const size_t depth_ = evades_ || pick(3) == 0 ? 2 + pick(10) : 1;
  Peer client_{false, near_wrap(), timestamps_};
  Peer server_{true, near_wrap(), timestamps_};
  std::array<Cable, 2> links_{Cable{link(), link()}, Cable{link(), link()}};
  std::vector<Bytes> answers_to_forged_, sent_;

  std::vector<int> disruptions_;
  int tick_ = 0, calm_at_ = 0, stalled_until_ = 0, leaks_until_ = 0, reload_at_ = -1,
      progress_at_ = 0;
  bool crashed_ = false, went_round_ = false, handshake_disrupted_ = false, is_offset_ = false;
  bool lost_reply_ = false;

  std::vector<Exchange> script_;
  size_t answered_ = 0, client_read_ = 0, client_had_ = 0, served_ = 0, server_read_ = 0;
  uint64_t served_late_ = 0;
};

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoul(value) : otherwise;
}

TEST(Disruption, RareCasesHold) {
  const std::pair<unsigned, const char*> cases[] = {
      {13457, "a refusal waits for misjudged responses"},
      {23277, "the engine acknowledges for a server with a small window"},
      {23423, "a refusal waits for misjudged responses"},
      {45661, "the engine acknowledges for a server with a small window"},
      {51571, "a request waits for responses to text in an upload"},
      {53267, "text in an upload seems to be answered, and then is malformed"}};
  Site site;
  Totals totals;
  for (const auto& [seed, what] : cases) {
    SCOPED_TRACE(what);
    std::make_unique<test::Run>(site, seed, totals)->play();
  }
}

TEST(Disruption, ShortcutsChangeNoFrame) {
  Site quick;
  Site plain(false);
  Totals totals;
  for (unsigned seed = 0; seed < from_environment("SIMULATION_SEEDS", 160) / 2; ++seed) {
    const bool are_the_same = std::make_unique<test::Run>(quick, seed, totals)->play() ==
                              std::make_unique<test::Run>(plain, seed, totals)->play();
    ASSERT_TRUE(are_the_same) << "seed " << seed;
  }
}

TEST(Disruption, BringsNoWrongByteNoWrongChargeAndAtMostTwoUncountedRequests) {
  const unsigned first = from_environment("SIMULATION_FIRST", 0);
  const unsigned seeds = from_environment("SIMULATION_SEEDS", 160);
  Site site;
  Totals totals;
  for (unsigned seed = first; seed < first + seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::make_unique<test::Run>(site, seed, totals)->play();
  }
  fmt::print(
      "{} crashes, {} restarts, {} bypasses, {} reloads, {} forgeries; {} responses, {} "
      "connections finished, {} changed ones reset after a crash; at most {} uncounted; {} "
      "answered by both "
      "paths\n",
      totals.crashes, totals.restarts, totals.bypasses, totals.reloads, totals.forgeries,
      totals.responses, totals.finished, totals.changed_and_reset, totals.most_uncounted,
      totals.answered_twice);
  if (seeds < 100 || HasFailure()) return;
  EXPECT_GT(std::min({totals.crashes, totals.restarts, totals.bypasses, totals.reloads,
                      totals.forgeries, totals.changed_and_reset}),
            0);
  EXPECT_GT(totals.finished, seeds / 2);
}

}  // namespace
}  // namespace headgate::test
