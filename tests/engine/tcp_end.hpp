#pragma once

#include <gtest/gtest.h>

#include <map>

#include "headgate/flow/sequence.hpp"
#include "support/frames.hpp"

namespace headgate::test {

/// The receiving half of a strict TCP: PAWS, exact resets, a window, and reassembly.
struct TcpEnd {
  uint32_t next_sent = 0;
  uint32_t next_wanted = 0;
  uint32_t window = 0xffff;
  bool uses_timestamps = false;
  uint32_t clock = 0;
  uint32_t recent_timestamp = 0;

  Bytes received;
  bool got_fin = false;
  bool got_reset = false;
  uint32_t acked = 0;
  unsigned acks_of_unsent = 0;
  std::vector<Segment> log;

  Segment segment(Bytes data = {}, uint8_t flags = ack) {
    Segment made{next_sent, next_wanted, flags, std::move(data), static_cast<uint16_t>(window)};
    if (uses_timestamps) made.timestamps = {++clock, recent_timestamp};
    next_sent += made.data.size() + ((flags & (fin | syn)) != 0 ? 1 : 0);
    return made;
  }

  /// False if the segment is not acceptable (RFC 9293 §3.10.7.4).
  bool take(const Segment& in) {
    log.push_back(in);
    EXPECT_EQ(in.timestamps.has_value(), uses_timestamps) << "BSD drops a segment without them";
    if ((in.flags & rst) != 0) {
      got_reset = got_reset || in.seq == next_wanted;
      return in.seq == next_wanted;
    }
    if (got_reset) return false;
    if ((in.flags & syn) != 0) {
      next_wanted = in.seq + 1;
      if (in.timestamps) recent_timestamp = in.timestamps->first;
      return true;
    }
    if (in.timestamps && flow::before(in.timestamps->first, recent_timestamp)) return false;
    const uint32_t last = in.seq + in.data.size() + (in.flags & fin);
    if (flow::before(last, next_wanted) || flow::after(in.seq, next_wanted + window)) return false;
    if (flow::after(in.ack, next_sent)) {
      ++acks_of_unsent;
      return false;
    }
    if (in.timestamps && !flow::after(in.seq, next_wanted)) recent_timestamp = in.timestamps->first;
    acked = flow::later(acked, in.ack);
    reassemble(in);
    return true;
  }

  /// Runs of bytes past a hole, as sequence numbers.
  [[nodiscard]] std::vector<std::pair<uint32_t, uint32_t>> islands() const {
    std::vector<std::pair<uint32_t, uint32_t>> runs;
    for (const auto& [offset, data] : early_) {
      const uint32_t left = next_wanted + (offset - received.size());
      const uint32_t right = left + data.size();
      if (runs.empty() || flow::after(left, runs.back().second)) runs.emplace_back(left, right);
      runs.back().second = flow::later(runs.back().second, right);
    }
    return runs;
  }

 private:
  void reassemble(const Segment& in) {
    const int64_t ahead = static_cast<int32_t>(in.seq - next_wanted);
    const int64_t from = std::max<int64_t>(ahead, 0);
    const int64_t to = std::min<int64_t>(ahead + static_cast<int64_t>(in.data.size()), window);
    // As Linux does. Whatever lay past the FIN would be no part of the stream.
    if ((in.flags & fin) != 0 && ahead <= 0 && to < window) early_.clear();
    if (from < to) {
      EXPECT_FALSE(got_fin) << "data past the FIN";
      Bytes& kept = early_[received.size() + from];
      if (static_cast<int64_t>(kept.size()) < to - from)
        kept = in.data.substr(from - ahead, to - from);
    }
    while (!early_.empty() && early_.begin()->first <= received.size()) {
      const auto node = early_.extract(early_.begin());
      const size_t known = std::min(received.size() - node.key(), node.mapped().size());
      received.append(node.mapped(), known);
      next_wanted += node.mapped().size() - known;
    }
    if ((in.flags & fin) != 0 && in.data.size() == next_wanted - in.seq && !got_fin) {
      got_fin = true;
      ++next_wanted;
    }
  }

  std::map<size_t, Bytes> early_;  // By offset in the stream.
};

}  // namespace headgate::test
