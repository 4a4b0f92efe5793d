#pragma once

#include <array>
#include <optional>

#include "frames.hpp"
#include "ports.hpp"
#include "schedule.hpp"

namespace headgate::load {

struct Tally {
  double per_second = 0;
  uint64_t sent = 0;
  uint64_t at_server = 0;
  uint64_t answered = 0;
  uint64_t refused = 0;
  uint64_t with_quota = 0;   ///< Of those answered.
  uint64_t misnumbered = 0;  ///< Segments out of sequence at either end. Only with `follow`.
  double p50_us = 0;
  double p99_us = 0;
};

/// The clients and the server, on one thread.
template <bool V6>
class Traffic {
 public:
  Traffic(const Options& options, rte_mempool* pool)
      : options_(options),
        frames_(options),
        pool_(pool),
        expected_(options.follow ? options.connections : 0, 1) {
    // No connection's turn may come again while its last request is under way.
    if (options.connections < 2 * in_flight) throw std::runtime_error("too few connections");
    if (options.flood && options.follow) throw std::runtime_error("a flood cannot be followed");
  }

  Tally run() {
    if (!options_.flood) drive(true, options_.connections, cycles_in(60));
    turn_ = lap_ = tally_.sent = 0;
    if (options_.warm_up) drive(options_.flood, options_.connections, cycles_in(60));
    if (options_.rate > 0) schedule_.emplace(options_.rate, options_.seconds / 2);
    drive(options_.flood, options_.exchanges, cycles_in(options_.seconds));
    if (schedule_) {
      tally_.p50_us = schedule_->quantile_us(0.5);
      tally_.p99_us = schedule_->quantile_us(0.99);
    }
    return tally_;
  }

 private:
  static constexpr uint32_t burst = 32;
  static constexpr uint32_t in_flight = 256;
  static constexpr uint8_t syn = RTE_TCP_SYN_FLAG;
  static constexpr uint8_t ack = RTE_TCP_ACK_FLAG;
  static constexpr uint8_t data = RTE_TCP_PSH_FLAG | ack;
  using Burst = std::array<rte_mbuf*, burst>;

  /// Begins handshakes or requests until `count` are over or the time is up, and sees them out.
  void drive(bool handshakes, uint64_t count, uint64_t cycles) {
    const uint64_t start = rte_rdtsc();
    uint64_t now = start;
    uint64_t begun = 0;
    uint64_t ended = 0;
    for (; ended < count && now - start < cycles; now = rte_rdtsc()) {
      const uint64_t due = schedule_ ? std::min(count, schedule_->due_by(now)) : count;
      if (begun < due && begun - ended < in_flight) {
        begun += begin(handshakes, std::min<uint64_t>(burst, due - begun));
      }
      ended += poll();
    }
    tally_.per_second = static_cast<double>(ended) * static_cast<double>(rte_get_tsc_hz()) /
                        static_cast<double>(now - start);
    tally_.sent += begun;
    while (ended < begun) {
      if (rte_rdtsc() - now > cycles_in(5)) {
        throw std::runtime_error(std::to_string(begun - ended) + " exchanges got no answer");
      }
      ended += poll();
    }
  }

  uint32_t begin(bool handshakes, uint32_t count) {
    Burst out;
    if (rte_pktmbuf_alloc_bulk(pool_, out.data(), count) != 0) return 0;
    // An odd multiplier visits a power of two of connections in a scattered order.
    const uint32_t connections = options_.flood ? UINT32_MAX : options_.connections;
    const uint32_t stride = std::has_single_bit(connections) ? 2'654'435'761 : 1;
    const uint32_t mask = std::has_single_bit(connections) ? connections - 1 : UINT32_MAX;
    for (rte_mbuf* buffer : std::span(out).first(count)) {
      const uint32_t connection = turn_ * stride & mask;
      if (handshakes) {
        frames_.template write<To::server>(buffer, {connection, 0, 0, syn});
      } else {
        const uint32_t seen =
            options_.follow ? expected_[connection] : 1 + lap_ * frames_.response_size;
        frames_.template write<To::server>(
            buffer, {connection, 1 + lap_ * frames_.request_size, seen, data});
      }
      if (++turn_ == connections) {
        turn_ = 0;
        ++lap_;
      }
    }
    send_all(client_port, std::span(out).first(count));
    return count;
  }

  /// Returns how many exchanges ended.
  uint32_t poll() {
    serve();
    const uint32_t ended = collect();
    if (schedule_ && ended > 0) schedule_->record(ended, rte_rdtsc());
    return ended;
  }

  /// The server answers a SYN with a SYN-ACK, and a request with a response.
  void serve() {
    Burst in;
    Burst out;
    size_t replies = 0;
    for (rte_mbuf* buffer : receive(server_port, in)) {
      const Segment got = frames_.template read<To::server>(buffer);
      if ((got.flags & syn) != 0) {
        frames_.template write<To::client>(buffer, {got.connection, 0, got.seq + 1, syn | ack});
      } else if (frames_.payload(buffer).size() == frames_.request_size) {
        ++tally_.at_server;
        if (options_.follow) {
          tally_.misnumbered +=
              (got.seq - 1) / frames_.request_size * frames_.response_size != got.ack - 1;
        }
        frames_.template write<To::client>(
            buffer, {got.connection, got.ack, got.seq + frames_.request_size, data});
      } else {
        rte_pktmbuf_free(buffer);
        continue;
      }
      out[replies++] = buffer;
    }
    send_all(server_port, std::span(out).first(replies));
  }

  /// The clients count answers, and end a handshake with an ACK or, in a flood, the request.
  uint32_t collect() {
    Burst in;
    Burst out;
    size_t replies = 0;
    uint32_t ended = 0;
    for (rte_mbuf* buffer : receive(client_port, in)) {
      const Segment got = frames_.template read<To::client>(buffer);
      if ((got.flags & syn) != 0) {
        // A forwarder that lengthens responses shifts the server's numbers from here on.
        if (options_.follow) expected_.at(got.connection) = got.seq + 1;
        frames_.template write<To::server>(
            buffer, {got.connection, 1, got.seq + 1, options_.flood ? data : ack});
        out[replies++] = buffer;
        ended += options_.flood ? 0 : 1;
        continue;
      }
      if (const std::string_view text = frames_.payload(buffer); !text.empty()) {
        count_answer(got, text);
        ++ended;
      }
      rte_pktmbuf_free(buffer);
    }
    send_all(client_port, std::span(out).first(replies));
    return ended;
  }

  void count_answer(const Segment& got, std::string_view text) {
    ++(text.starts_with("HTTP/1.1 429") ? tally_.refused : tally_.answered);
    if (!options_.follow) return;
    uint32_t& expected = expected_.at(got.connection);
    tally_.misnumbered += got.seq != expected;
    tally_.with_quota += text.find("RateLimit-") != std::string_view::npos;
    expected = got.seq + text.size();
  }

  static std::span<rte_mbuf*> receive(uint16_t port, Burst& in) {
    return std::span(in).first(rte_eth_rx_burst(port, 0, in.data(), burst));
  }

  const Options options_;
  const Frames<V6> frames_;
  rte_mempool* pool_;
  std::vector<uint32_t> expected_;  ///< Each client's next sequence number from the server.
  std::optional<Schedule> schedule_;
  uint32_t turn_ = 0;
  uint32_t lap_ = 0;
  Tally tally_;
};

}  // namespace headgate::load
