#include "headgate/engine/engine.hpp"

#include "headgate/net/steer.hpp"
#include "tracker.hpp"

namespace headgate::engine {

/// Works a burst in stages, each of which prefetches what the next one reads. Only the last stage
/// changes any state, and it takes the frames in order.
class Engine::Pipeline {
 public:
  Pipeline(const Options& options, policy::Decider& decider, Io& io) : env(options, decider, io) {
    env.stats.connection_capacity.set(env.capacity);
  }

  template <Side From>
  void process(std::span<const net::Frame> frames, base::Now now) {
    if (env.takes_shortcuts && all_cross<From>(frames))
      return env.outbox.send_now(net::opposite(From), frames);
    set_time(now);
    while (!frames.empty()) {
      const auto part = frames.first(std::min(frames.size(), burst_size));
      frames = frames.subspan(part.size());
      const std::span<Item> burst(items_.data(), part.size());
      parse_frames<From>(part);
      find_connections(burst);
      if (From == Side::outside && env.takes_shortcuts) scan_requests(burst);
      act<From>(burst);
      finish_turn();
    }
  }

  void set_time(base::Now now) {
    env.now = now;
    env.now_ms = std::chrono::floor<std::chrono::milliseconds>(now.mono).time_since_epoch().count();
    env.config = &env.decider.config();
  }

  void finish_turn() {
    tracker.make_room();
    env.outbox.flush();
    publish_gauges();
  }

  void publish_gauges() {
    env.stats.connections.set(env.table.size());
    env.stats.half_open.set(env.table.size(Retention::half_open));
    env.stats.held_frames.set(tracker.held_frames());
  }

  Environment env;
  Tracker tracker{env};

 private:
  enum class Path : uint8_t {
    track,
    track_if_known,  ///< In a balancer's tunnel, or on a port that a reload has taken away.
    cross,
    unreadable,
    quote,
  };

  static constexpr uint8_t no_request = burst_size;

  struct Item {
    OwnedPacket packet;
    uint64_t id;
    flow::Index guess;
    policy::PortUse use;
    Path path;
    bool screened;    ///< Bans or packet limits may apply.
    uint8_t request;  ///< Its place in `requests_`, or `no_request`.
  };

  static bool reads(policy::PortUse use) { return use.http || use.handshakes || use.connections; }

  /// Whether the frames are all whole TCP or UDP packets, untagged, to ports that nothing counts.
  template <Side From>
  bool all_cross(std::span<const net::Frame> frames) {
    using namespace net;
    for (const Frame& frame : frames) __builtin_prefetch(frame.data);
    if (From == Side::outside && env.decider.blocks_anyone()) return false;
    for (const Frame& frame : frames) {
      if (frame.size < ethernet_bytes + ipv4_bytes + 10) return false;
      const uint8_t* transport = frame.data + ethernet_bytes + ipv4_bytes;
      uint32_t protocol = base::load_be32(frame.data + 20) & 0x3fff'00ff;
      if (const uint32_t lead = base::load_be32(frame.data + 12) >> 4; lead >> 4 != 0x0800'45) {
        if (lead >> 8 != 0x86dd'6 || frame.size < ethernet_bytes + ipv6_bytes + 10) return false;
        transport += ipv6_bytes - ipv4_bytes;
        protocol = frame.data[20];
      }
      const uint16_t port = base::load_be16(transport + (From == Side::outside ? 2 : 0));
      const policy::PortUse use = env.decider.port_use(port);
      if (protocol == protocol_tcp) {
        if (reads(use) || use.packets || tracker.has_used(port)) return false;
      } else if (protocol != protocol_udp || use.connections || use.packets ||
                 (From == Side::outside && may_be_tunnel(transport))) {
        return false;
      }
    }
    return true;
  }

  template <Side From>
  [[gnu::noinline, gnu::flatten]] void parse_frames(std::span<const net::Frame> frames) {
    const bool blocks_anyone = From == Side::outside && env.decider.blocks_anyone();
    Item* next = items_.data();
    for (const net::Frame& frame : frames) {
      Item& item = *next++;
      item.request = no_request;
      if (!net::parse_plain(frame, item.packet) || !track<From>(item, blocks_anyone)) [[unlikely]]
        parse_otherwise<From>(frame, item, blocks_anyone);
    }
  }

  /// For a TCP packet. False unless its port is read.
  template <Side From>
  bool track(Item& item, bool blocks_anyone) {
    const policy::PortUse use = env.decider.port_use(port_of<From>(item.packet));
    if (!reads(use)) return false;
    item.id = net::flow_hash(item.packet, From, env.hasher) | 1;
    item.use = use;
    item.path = Path::track;
    if (From == Side::outside) item.screened = blocks_anyone || use.packets;
    return true;
  }

  template <Side From>
  [[gnu::noinline, gnu::flatten]] void parse_otherwise(const net::Frame& frame, Item& item,
                                                       bool blocks_anyone) {
    net::parse(frame, item.packet);
    if (item.packet.kind == Packet::Kind::tcp && track<From>(item, blocks_anyone)) return;
    classify<From>(item);
    item.screened = blocks_anyone || item.use.packets;
    const bool looks_up = item.path == Path::track || item.path == Path::track_if_known;
    item.id = looks_up ? net::flow_hash(item.packet, From, env.hasher) | 1 : 0;
  }

  template <Side From>
  static uint16_t port_of(const Packet& packet) {
    return From == Side::outside ? packet.destination_port : packet.source_port;
  }

  /// For all but plain TCP on a port that is read.
  template <Side From>
  [[gnu::noinline]] void classify(Item& item) {
    Packet& packet = item.packet;
    const bool is_legible = From == Side::inside || look_into_tunnel(packet);
    const uint16_t port = packet.has_ports() ? port_of<From>(packet) : 0;
    const policy::PortUse use = item.use = env.decider.port_use(port);
    const bool is_tracked = reads(use) || tracker.has_used(port);
    switch (is_legible ? packet.kind : Packet::Kind::hiding_fragment) {
      case Packet::Kind::tcp: item.path = is_tracked ? Path::track_if_known : Path::cross; break;
      case Packet::Kind::udp: item.path = use.connections ? Path::track : Path::cross; break;
      case Packet::Kind::tcp_fragment:
      case Packet::Kind::broken_tcp: item.path = is_tracked ? Path::unreadable : Path::cross; break;
      case Packet::Kind::hiding_fragment: item.path = Path::unreadable; break;
      case Packet::Kind::other_ip:
        item.path = net::quote_in(packet) ? Path::quote : Path::cross;
        break;
      default: item.path = Path::cross;
    }
  }

  /// Replaces a balancer's packet with the one inside it. False if that is cut out of sight.
  bool look_into_tunnel(Packet& packet) {
    const std::optional<net::Tunnel> tunnel = net::find_tunnel(packet);
    if (!tunnel) return true;
    const bool from_balancer =
        packet.kind != Packet::Kind::not_ip &&
        std::ranges::any_of(env.config->inspect.balancers, [&](const base::Prefix& balancer) {
          return balancer.contains(packet.source());
        });
    const bool is_first_fragment = from_balancer && packet.is_fragment && packet.transport_at != 0;
    const std::optional<Packet> inner = from_balancer ? net::unwrap(packet, *tunnel) : std::nullopt;
    if (inner) {
      packet = *inner;
      if (is_first_fragment && packet.has_ports() && packet.kind != Packet::Kind::udp) {
        packet.kind = Packet::Kind::tcp_fragment;
      }
    } else {
      env.stats.uninspected[Uninspected::encapsulated].add();
    }
    return !is_first_fragment ||
           (inner && (packet.has_ports() || packet.protocol != net::protocol_tcp));
  }

  void find_connections(std::span<Item> burst) {
    // A prefetch waits for its page walk. Side by side, several walks run at once.
    for (const Item& item : burst) env.table.prefetch_index(item.id);
    for (Item& item : burst) item.guess = env.table.guess(item.id);
  }

  /// Most segments with data from a client are a whole request, so it scans them as one and has the
  /// policy fetch their buckets.
  [[gnu::noinline, gnu::flatten]] void scan_requests(std::span<Item> burst) {
    const uint32_t max_head = env.config->inspect.max_head;
    uint8_t count = 0;
    for (Item& item : burst) {
      const Packet& packet = item.packet;
      if (packet.kind != Packet::Kind::tcp || packet.payload_size == 0 || !item.use.http ||
          item.use.proxy) {
        continue;
      }
      http::RequestHead& head = heads_[count];
      if (http::scan_request(packet.text(), head) != http::Scan::complete || head.size > max_head ||
          !env.intact(packet)) {
        continue;
      }
      policy::Request& request = requests_[count];
      request.peer = packet.source();
      request.head = &head;
      request.port = packet.destination_port;
      item.request = count++;
    }
    env.decider.prepare({requests_.data(), count}, prepared_.data());
  }

  /// What is not in the way of a usual exchange is marked noinline, so that flattening leaves it
  /// out.
  template <Side From>
  [[gnu::noinline, gnu::flatten]] void act(std::span<Item> burst) {
    for (Item& item : burst) done(act<From>(item));
  }

  template <Side From>
  Disposed act(Item& item) {
    OwnedPacket& packet = item.packet;
    if (From == Side::outside && item.screened) [[unlikely]] {
      if (const auto reason = screen(packet, item.use)) {
        return env.outbox.drop(std::move(packet), *reason);
      }
    }
    if (item.path != Path::track && !is_tracked_after_all(item, From)) [[unlikely]] {
      return pass_untracked(item, From);
    }
    Opening::Flow flow{env.table.find(item.id, item.guess), item.id, item.use};
    if (From == Side::inside || item.request == no_request) {
      return tracker.on_packet<From>(flow, std::move(packet), nullptr);
    }
    Lookahead ahead{requests_[item.request], prepared_[item.request]};
    return tracker.on_packet<From>(flow, std::move(packet), &ahead);
  }

  /// The deny list, bans and limits on packets and bytes. Gives the reason to drop the packet.
  [[gnu::noinline]] std::optional<Drop> screen(const Packet& packet, policy::PortUse use) {
    if (packet.kind == Packet::Kind::not_ip || net::is_neighbour_discovery(packet)) return {};
    const policy::Request request{
        .peer = packet.source(),
        .bytes = packet.ip_size,
        .port = packet.has_ports() ? packet.destination_port : uint16_t{0},
        .kind = policy::Request::Kind::packet,
        .may_hold = false};
    std::optional<Drop> reason;
    if (const policy::Block block = env.decider.block(request.peer, env.now);
        block != policy::Block::none) {
      reason = block == policy::Block::denied ? Drop::denied : Drop::banned;
    } else if (use.packets &&
               env.decider.decide(request, env.now).verdict == policy::Verdict::refuse) {
      reason = Drop::packet_limit;
    }
    return env.watching ? std::nullopt : reason;
  }

  [[gnu::noinline]] bool is_tracked_after_all(const Item& item, Side from) {
    if (item.path != Path::track_if_known) return false;
    Connection* c = env.table.find(item.id);
    if (c != nullptr && from == Side::outside && item.packet.outer_at != 0) {
      tracker.note_tunnel(*c, item.packet);
    }
    return c != nullptr || reads(item.use);
  }

  Connection* find(const Packet& packet, Side from) {
    return env.table.find(net::flow_hash(packet, from, env.hasher) | 1);
  }

  [[gnu::noinline]] Disposed pass_untracked(Item& item, Side from) {
    OwnedPacket& packet = item.packet;
    if (item.path == Path::quote) {
      const net::Quote quote = *net::quote_in(packet);
      if (Connection* c = find(quote.segment, net::opposite(from)))
        tracker.on_quote(*c, quote, from);
    } else if (item.path == Path::unreadable) {
      // A fragment or a broken header could carry a request past us. Without its first fragment the
      // others are never put together. A server's matters only if it would need translating.
      const Connection* c = packet.has_ports() ? find(packet, from) : nullptr;
      const bool is_read =
          from == Side::outside && (reads(item.use) || packet.kind <= Packet::Kind::udp);
      if (is_read || (c != nullptr && c->offset != 0)) {
        const bool is_broken = packet.kind == Packet::Kind::broken_tcp;
        return env.outbox.drop(std::move(packet), is_broken ? Drop::bad_header : Drop::fragment);
      }
    }
    return env.outbox.send(net::opposite(from), std::move(packet));
  }

  std::array<Item, burst_size> items_{};
  std::array<http::RequestHead, burst_size> heads_;
  std::array<policy::Request, burst_size> requests_;
  std::array<policy::Prepared, burst_size> prepared_{};
};

Engine::Engine(const Options& options, policy::Decider& decider, Io& io)
    : pipeline_(std::make_unique<Pipeline>(options, decider, io)) {}

Engine::~Engine() = default;

void Engine::process(Side from, std::span<const net::Frame> frames, base::Now now) {
  if (from == Side::outside) return pipeline_->process<Side::outside>(frames, now);
  pipeline_->process<Side::inside>(frames, now);
}

void Engine::advance(base::Now now) {
  Environment& env = pipeline_->env;
  env.decider.refresh(now);
  if (now.mono < std::min(pipeline_->tracker.next_expiry(), env.deadlines.first()) &&
      !env.decider.waiting()) {
    return;
  }
  pipeline_->set_time(now);
  pipeline_->tracker.run_deadlines();
  pipeline_->finish_turn();
}

base::Instant Engine::next_deadline() const {
  const Environment& env = pipeline_->env;
  return std::min({env.decider.next_deadline(), env.deadlines.first(),
                   env.table.size() > 0 ? pipeline_->tracker.next_expiry() : base::never});
}

void Engine::end_splicing(base::Now now) {
  pipeline_->set_time(now);
  pipeline_->tracker.reset_changed();
  pipeline_->finish_turn();
}

void Engine::prepare_to_save() { pipeline_->tracker.stop_offering_offsets(); }

void Engine::stop(base::Now now) {
  end_splicing(now);
  pipeline_->tracker.release_held();
  pipeline_->tracker.end_all();
  pipeline_->finish_turn();
  pipeline_->env.outbox.release_spares();
}

std::vector<uint8_t> Engine::stop_and_save(base::Now now) {
  pipeline_->set_time(now);
  pipeline_->tracker.release_held();
  pipeline_->finish_turn();
  std::vector<uint8_t> saved = pipeline_->tracker.save();
  pipeline_->tracker.end_all();
  pipeline_->env.outbox.release_spares();
  return saved;
}

size_t Engine::restore(std::span<const uint8_t> saved, base::Now now) {
  pipeline_->set_time(now);
  const size_t count = pipeline_->tracker.restore(saved);
  pipeline_->publish_gauges();
  return count;
}

const Stats& Engine::stats() const { return pipeline_->env.stats; }

std::string_view Engine::broken_invariant() const { return pipeline_->tracker.broken_invariant(); }

}  // namespace headgate::engine
