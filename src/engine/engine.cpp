#include "headgate/engine/engine.hpp"

#include "client_segments.hpp"
#include "context.hpp"
#include "eviction.hpp"
#include "headgate/net/steer.hpp"
#include "opening.hpp"
#include "server_segments.hpp"
#include "splicing.hpp"
#include "timers.hpp"

namespace headgate::engine {

/// Works a burst in stages, each of which prefetches what the next one reads. Only the last stage
/// changes any state, and it takes the frames in order.
class Engine::Pipeline {
 public:
  Pipeline(const Options& options, policy::Decider& decider, Io& io) : cx(options, decider, io) {
    cx.stats.connection_capacity.set(cx.capacity);
  }

  template <Side From>
  void process(std::span<const net::Frame> frames) {
    if (!parse_frames<From>(frames)) return cx.outbox.send_now(net::opposite(From), frames);
    const std::span<Item> burst(items_.data(), frames.size());
    find_connections(burst);
    if constexpr (From == Side::outside) scan_requests(burst);
    for (Item& item : burst) act<From>(item);
    finish_turn();
  }

  void set_time(base::Now now) {
    cx.now = now;
    cx.now_ms = std::chrono::floor<std::chrono::milliseconds>(now.mono).time_since_epoch().count();
    cx.config = &cx.decider.config();
  }

  void finish_turn() {
    make_room(cx);
    cx.outbox.flush();
    cx.stats.connections.set(cx.table.size());
    cx.stats.half_open.set(cx.table.size(Standing::half_open));
    cx.stats.held_frames.set(cx.held.used());
  }

  Context cx;
  Expiry expiry;

 private:
  enum class Path : uint8_t { cross, screen, track, quote };

  static constexpr uint8_t no_request = burst_size;

  struct Item {
    Packet packet;
    uint64_t id;
    flow::Index guess;
    policy::PortUse use;
    Path path;
    bool screened;    ///< Bans or packet limits may apply.
    uint8_t request;  ///< Its place in `requests_`, or `no_request`.
  };

  /// False if the whole burst just crosses.
  template <Side From>
  [[gnu::noinline, gnu::flatten]] bool parse_frames(std::span<const net::Frame> frames) {
    const bool blocks_anyone = From == Side::outside && cx.decider.blocks_anyone();
    bool any = blocks_anyone;
    const base::Hasher hasher = cx.hasher;  // A copy, which the stores below cannot alias.
    for (const net::Frame& frame : frames) __builtin_prefetch(frame.data);
    Item* next = items_.data();
    for (const net::Frame& frame : frames) {
      Item& item = *next++;
      const Packet& packet = item.packet;
      net::parse(frame, item.packet);
      const uint16_t port = From == Side::outside ? packet.destination_port : packet.source_port;
      const policy::PortUse use = item.use = cx.decider.port_use(packet.has_ports() ? port : 0);
      item.screened = From == Side::outside && (blocks_anyone || use.packets);
      item.request = no_request;
      item.path = path_of(packet, use);
      item.id = item.path == Path::track ? net::flow_hash(packet, From, hasher) | 1 : 0;
      any |= item.screened || item.path != Path::cross;
    }
    return any;
  }

  static Path path_of(const Packet& packet, policy::PortUse use) {
    const bool reads = use.http || use.handshakes || use.connections;
    switch (packet.kind) {
      case Packet::Kind::tcp: return reads ? Path::track : Path::cross;
      case Packet::Kind::udp: return use.connections ? Path::track : Path::cross;
      case Packet::Kind::tcp_fragment:
      case Packet::Kind::broken_tcp: return reads ? Path::screen : Path::cross;
      case Packet::Kind::hiding_fragment: return Path::screen;
      case Packet::Kind::other_ip: return net::quote_in(packet) ? Path::quote : Path::cross;
      default: return Path::cross;
    }
  }

  void find_connections(std::span<Item> burst) {
    // A prefetch waits for its page walk. Side by side, several walks run at once.
    for (const Item& item : burst) cx.table.prefetch_index(item.id);
    for (Item& item : burst) item.guess = cx.table.guess(item.id);
  }

  /// Most segments with data from a client are a whole request, so it scans them as one and has the
  /// policy fetch their buckets.
  [[gnu::noinline, gnu::flatten]] void scan_requests(std::span<Item> burst) {
    const uint32_t max_head = cx.config->inspect.max_head;
    uint8_t count = 0;
    for (Item& item : burst) {
      const Packet& packet = item.packet;
      if (packet.kind != Packet::Kind::tcp || packet.payload_size == 0 || !item.use.http ||
          item.use.proxy) {
        continue;
      }
      http::RequestHead& head = heads_[count];
      if (http::scan_request(packet.text(), head) != http::Scan::complete || head.size > max_head ||
          !cx.intact(packet)) {
        continue;
      }
      policy::Request& request = requests_[count];
      request.peer = packet.source();
      request.head = &head;
      request.port = packet.destination_port;
      item.request = count++;
    }
    cx.decider.prepare({requests_.data(), count}, prepared_.data());
  }

  template <Side From>
  void act(Item& item) {
    Packet& packet = item.packet;
    if (item.screened && !admit_packet(packet, item.use)) return;
    if (item.path != Path::track) {
      if (item.path == Path::screen) return on_unreadable(packet, From);
      if (item.path == Path::quote) unshift_quote(cx, *net::quote_in(packet), From);
      return cx.outbox.send(net::opposite(From), packet.frame);
    }

    Connection* c = cx.table.find(item.id, item.guess);
    if (packet.kind == Packet::Kind::udp) return on_datagram(cx, c, packet, item.id, From);
    if constexpr (From == Side::outside) {
      if (packet.has(tcp::syn)) return on_syn(cx, c, packet, item.id, item.use);
      if (c == nullptr) return on_stranger(cx, packet, item.id, item.use);
      if (item.request == no_request) return on_client_segment(cx, *c, packet, nullptr);
      on_request_segment(cx, *c, packet, {requests_[item.request], prepared_[item.request]});
    } else if (packet.has(tcp::syn) && packet.has(tcp::ack)) {
      on_syn_ack(cx, c, packet, item.id, item.use);
    } else if (c != nullptr && !packet.has(tcp::syn)) {
      on_server_segment(cx, *c, packet);
    } else {
      cx.outbox.send(Side::outside, packet.frame);
    }
  }

  /// The deny list, bans and limits on packets and bytes. False if it drops the packet.
  [[gnu::noinline]] bool admit_packet(const Packet& packet, policy::PortUse use) {
    if (packet.kind == Packet::Kind::not_ip || net::is_neighbour_discovery(packet)) return true;
    const policy::Request request{
        .peer = packet.source(),
        .bytes = packet.ip_size,
        .port = packet.has_ports() ? packet.destination_port : uint16_t{0},
        .kind = policy::Request::Kind::packet,
        .may_hold = false};
    std::optional<Drop> reason;
    if (const policy::Block block = cx.decider.block(request.peer, cx.now);
        block != policy::Block::none) {
      reason = block == policy::Block::denied ? Drop::denied : Drop::banned;
    } else if (use.packets &&
               cx.decider.decide(request, cx.now).verdict == policy::Verdict::refuse) {
      reason = Drop::packet_limit;
    }
    if (!reason || cx.watching) return true;
    cx.drop(packet, *reason);
    return false;
  }

  /// A fragment or a broken header could carry a request past us. Without its first fragment the
  /// others are never put together.
  [[gnu::noinline]] void on_unreadable(const Packet& packet, Side from) {
    if (from == Side::inside) {
      const Connection* c =
          packet.has_ports() ? cx.table.find(net::flow_hash(packet, from, cx.hasher) | 1) : nullptr;
      if (c == nullptr || !c->shifted) return cx.outbox.send(Side::outside, packet.frame);
    }
    cx.drop(packet, packet.kind == Packet::Kind::broken_tcp ? Drop::bad_header : Drop::fragment);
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
  pipeline_->set_time(now);
  while (!frames.empty()) {
    const auto burst = frames.first(std::min(frames.size(), burst_size));
    frames = frames.subspan(burst.size());
    if (from == Side::outside) {
      pipeline_->process<Side::outside>(burst);
    } else {
      pipeline_->process<Side::inside>(burst);
    }
  }
}

void Engine::advance(base::Now now) {
  Context& cx = pipeline_->cx;
  cx.decider.refresh(now);
  const bool expires = now.mono >= pipeline_->expiry.next();
  if (!expires && cx.held.used() == 0 && now.mono < cx.extras.first_deadline()) return;
  pipeline_->set_time(now);
  run_deadlines(cx);
  if (expires) pipeline_->expiry.run(cx);
  pipeline_->finish_turn();
}

base::Instant Engine::next_deadline() const {
  const Context& cx = pipeline_->cx;
  return std::min({cx.decider.next_deadline(), cx.extras.first_deadline(),
                   cx.table.size() > 0 ? pipeline_->expiry.next() : base::never});
}

void Engine::end_splicing(base::Now now) {
  pipeline_->set_time(now);
  reset_shifted(pipeline_->cx);
  pipeline_->finish_turn();
}

void Engine::stop(base::Now now) {
  pipeline_->set_time(now);
  reset_shifted(pipeline_->cx);
  wind_down(pipeline_->cx);
  pipeline_->finish_turn();
  pipeline_->cx.outbox.release_spares();
}

const Stats& Engine::stats() const { return pipeline_->cx.stats; }

}  // namespace headgate::engine
