#include "worker_io.hpp"

#include <algorithm>

namespace headgate::dpdk {

namespace {

/// A NIC that cannot use the whole of a buffer spreads a long frame over several: e1000's buffers
/// are powers of two. False if the frame is too long for one, or was cut short.
[[gnu::cold]] bool gather(rte_mbuf* buffer) {
  return rte_pktmbuf_linearize(buffer) == 0 && buffer->pkt_len == buffer->data_len;
}

}  // namespace

size_t WorkerIo::receive(net::Side from, const Queue& queue, std::span<net::Frame> frames) {
  std::array<rte_mbuf*, max_burst> buffers;
  const uint16_t received = queue.receive(buffers.data(), frames.size());
  if (received == 0) return 0;
  PortCounters& counters = counters_[static_cast<size_t>(from)];
  size_t count = 0;
  uint64_t bytes = 0;
  for (rte_mbuf* buffer : std::span(buffers.data(), received)) {
    bytes += buffer->pkt_len;
    if (buffer->pkt_len == buffer->data_len || gather(buffer)) [[likely]] {
      frames[count++] = to_frame(buffer);
    } else {
      counters.rx_oversized.add();
      rte_pktmbuf_free(buffer);
    }
  }
  counters.rx_packets.add(received);
  counters.rx_bytes.add(bytes);
  return count;
}

void WorkerIo::transmit(net::Side to, std::span<const net::Frame> frames) {
  for (size_t done = 0; done < frames.size(); done += max_burst) {
    transmit_burst(to, frames.subspan(done, std::min(frames.size() - done, max_burst)));
  }
}

void WorkerIo::transmit_burst(net::Side to, std::span<const net::Frame> frames) {
  std::array<rte_mbuf*, max_burst> buffers;
  const size_t count = frames.size();
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint32_t size = frames[i].size;
    buffers[i] = static_cast<rte_mbuf*>(frames[i].buffer);
    buffers[i]->pkt_len = size;
    buffers[i]->data_len = size;
    bytes += size;
  }
  const Exit& exit = exits_[static_cast<size_t>(to)];
  PortCounters& counters = counters_[static_cast<size_t>(to)];
  size_t taken = 0;
  if (exit.relay == nullptr) {
    taken = exit.queue.transmit(buffers.data(), count);
    for (size_t i = taken; i < count; ++i) bytes -= buffers[i]->data_len;
    counters.tx_packets.add(taken);
    counters.tx_bytes.add(bytes);
  } else {
    // The worker that sends them counts them.
    while (taken < count && exit.relay->push({buffers[taken], to, Handoff::Task::transmit}))
      ++taken;
  }
  if (taken < count) [[unlikely]] {
    counters.tx_dropped.add(count - taken);
    rte_pktmbuf_free_bulk(&buffers[taken], count - taken);
  }
}

void WorkerIo::release(std::span<const net::Frame> frames) {
  std::array<void*, max_burst> buffers;
  for (size_t done = 0; done < frames.size(); done += max_burst) {
    const size_t count = std::min(frames.size() - done, max_burst);
    for (size_t i = 0; i < count; ++i) buffers[i] = frames[done + i].buffer;
    // Each is one segment of this pool with one owner, which is how the pool keeps them.
    rte_mempool_put_bulk(pool_, buffers.data(), count);
  }
}

size_t WorkerIo::allocate(std::span<net::Frame> frames) {
  std::array<rte_mbuf*, max_burst> buffers;
  size_t done = 0;
  // The pool gives all that is asked or nothing, so ask for less until it is really empty.
  for (size_t step = max_burst; done < frames.size() && step > 0;) {
    const size_t count = std::min(frames.size() - done, step);
    if (rte_pktmbuf_alloc_bulk(pool_, buffers.data(), count) == 0) {
      for (size_t i = 0; i < count; ++i) frames[done++] = to_frame(buffers[i]);
    } else {
      step = count / 2;
    }
  }
  if (done < frames.size()) buffer_shortages_.add();
  return done;
}

}  // namespace headgate::dpdk
