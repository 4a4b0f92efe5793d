#pragma once

#include <map>
#include <random>

#include "support/bridge.hpp"
#include "tcp_end.hpp"

namespace headgate::test {

/// The sending half of a TCP, as unkind as the rules allow: it cuts its stream anew at random each
/// time it sends, and never repeats what was selectively acknowledged.
struct Sender : TcpEnd {
  Bytes stream;
  uint32_t first = 0;  ///< The sequence number of stream[0].
  uint32_t peer_window = 0xffff;
  size_t cursor = 0;
  int quiet_ticks = 0;
  std::vector<std::pair<uint32_t, uint32_t>> sacked;

  /// Returns whether an acknowledgment is due.
  bool receive(const Segment& in) {
    const uint32_t had = acked;
    const bool acceptable = take(in);
    log.clear();
    if (acceptable) {
      peer_window = in.window;
      for (const auto& block : in.sack) {
        EXPECT_FALSE(flow::after(block.second, next_sent)) << "SACK of what was never sent";
        sacked.push_back(block);
      }
    }
    if (acked != had) quiet_ticks = 0;
    return !acceptable || !in.data.empty() || (in.flags & fin) != 0;
  }

  Segment acknowledgment() {
    if (got_reset) return {next_sent, 0, rst, {}, 0, segment().timestamps};
    Segment made = segment();
    made.sack = islands();
    made.sack.resize(std::min<size_t>(made.sack.size(), 3));
    return made;
  }

  /// What it sends in one tick. `cut` gives the size of the segment that starts at an offset.
  template <class Cut>
  std::vector<Segment> tick(Cut cut) {
    const size_t done = acked - first;
    if (++quiet_ticks > 20 || cursor < done) {
      cursor = done;
      quiet_ticks = 0;
    }
    std::vector<Segment> out;
    const size_t end = std::min(stream.size(), done + peer_window);
    while (cursor < end && out.size() < 6 && !got_reset) {
      if (skip_sacked()) continue;
      Segment made = acknowledgment();
      made.sack.clear();
      made.seq = first + cursor;
      made.data = stream.substr(cursor, std::min(cut(cursor), end - cursor));
      cursor += made.data.size();
      next_sent = flow::later(next_sent, first + cursor);
      out.push_back(made);
    }
    return out;
  }

 private:
  bool skip_sacked() {
    std::erase_if(sacked, [&](const auto& block) { return !flow::after(block.first, acked); });
    for (const auto& [left, right] : sacked) {
      if (!flow::within(first + cursor, left, right - 1)) continue;
      cursor = right - first;
      return true;
    }
    return false;
  }
};

/// One direction of a cable that loses, repeats and reorders.
class LossyLink {
 public:
  LossyLink(std::mt19937& random, unsigned percent) : random_(random), percent_(percent) {}

  void put(const Bytes& frame) {
    if (happens()) return;
    do {
      in_flight_.emplace(tick_ + (happens() ? 1 + random_() % 5 : 0), frame);
    } while (happens());
  }

  [[nodiscard]] bool empty() const { return in_flight_.empty(); }

  std::vector<Bytes> tick() {
    std::vector<Bytes> arrived;
    while (!in_flight_.empty() && in_flight_.begin()->first <= tick_) {
      arrived.push_back(in_flight_.extract(in_flight_.begin()).mapped());
    }
    ++tick_;
    return arrived;
  }

 private:
  bool happens() { return random_() % 100 < percent_; }

  std::mt19937& random_;
  unsigned percent_;
  uint64_t tick_ = 0;
  std::multimap<uint64_t, Bytes> in_flight_;
};

}  // namespace headgate::test
