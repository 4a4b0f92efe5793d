#include "worker.hpp"

#include <rte_cycles.h>
#include <rte_lcore.h>
#include <sys/prctl.h>

#include <new>
#include <string>
#include <thread>

#include "affinity.hpp"

namespace headgate::dpdk {
namespace {

// Enough to empty a full queue, yet an end on a port that keeps receiving.
constexpr unsigned max_draining_turns = 256;
constexpr auto stale_after = bypass_after * 3 / 4;

}  // namespace

Worker::Worker(Setup setup, Crew& crew, policy::Decider& decider)
    : id_(setup.id),
      cpu_(setup.cpu),
      crew_(crew),
      sources_(std::move(setup.sources)),
      clock_(rte_get_tsc_hz()),
      io_(setup.pool, setup.exits),
      engine_(setup.engine, decider, io_) {}

void Worker::run() {
  run_on({cpu_});
  prctl(PR_SET_NAME, ("worker-" + std::to_string(id_)).c_str());
  prctl(PR_SET_TIMERSLACK, 1000UL);  // In ns. By default a sleep may overrun a deadline by 50 µs.
  rte_thread_register();             // For a cache of buffers; without one it is only slower.
  poll();
  finish();
  rte_thread_unregister();
}

base::Now Worker::read_time() { return clock_.at(rte_rdtsc(), base::read_clocks); }

void Worker::poll() {
  const base::Duration spin = crew_.crowded ? crowded_spin_time : spin_time;
  base::Now now = read_time();
  base::Instant last_frame = now.mono - std::chrono::hours(1);
  bool is_prepared = false;
  last_turn_ = now.mono;
  while (!crew_.stopping.load(std::memory_order_relaxed)) {
    heartbeat_ns_.set(now.mono.time_since_epoch().count());
    if (crew_.paused.load(std::memory_order_acquire)) [[unlikely]] {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      now = read_time();
      continue;
    }
    engine_.advance(now);
    if (!is_prepared && crew_.stops_soon.load(std::memory_order_acquire)) [[unlikely]] {
      is_prepared = true;
      crew_.saves ? engine_.prepare_to_save() : engine_.end_splicing(now);
    }
    bool worked = read_ports(now);
    last_turn_ = now.mono;
    if (crew_.handoff.workers() > 1) worked |= read_handoffs(now);

    const base::Instant began = now.mono;
    if (!worked && began - last_frame >= spin) {
      std::this_thread::sleep_for(nap_length(began - last_frame, began, engine_.next_deadline()));
    }
    now = read_time();
    if (worked) {
      busy_ns_.add((now.mono - began).count());
      last_frame = now.mono;
    }
  }
}

/// In stages, so that no frame is left in a ring that its reader has already given up.
void Worker::finish() {
  for (unsigned turn = 0; turn < max_draining_turns && read_ports(read_time()); ++turn) {
    read_handoffs(read_time());
  }
  crew_.stage.arrive_and_wait();
  while (read_handoffs(read_time())) {
  }
  stop_engine();
  crew_.stage.arrive_and_wait();
  while (read_handoffs(read_time())) {
  }
}

void Worker::stop_engine() {
  if (!crew_.saves) return engine_.stop(read_time());
  try {
    saved_ = engine_.stop_and_save(read_time());
  } catch (const std::bad_alloc&) {
    engine_.stop(read_time());
  }
}

bool Worker::read_ports(base::Now now) {
  bool any = false;
  for (const Source& source : sources_) {
    Burst& frames = received_;
    size_t count = io_.receive(source.side, source.queue, frames);
    if (count == 0) continue;
    any = true;
    if (crew_.has_bypass && read_time().mono - last_turn_ > stale_after) [[unlikely]] {
      discard_backlog(source, count);
      continue;
    }
    if (crew_.steering) count = hand_off_others(source.side, {frames.data(), count});
    if (count > 0) engine_.process(source.side, {frames.data(), count}, now);
  }
  return any;
}

/// Copies of frames that waited through a stall may have taken the bypass and been answered. A
/// refusal of one would land in that answer. The first `count` have been received already.
void Worker::discard_backlog(const Source& source, size_t count) {
  for (unsigned turn = 1; count > 0; ++turn) {
    io_.discard(source.side, {received_.data(), count});
    count = turn < max_draining_turns ? io_.receive(source.side, source.queue, received_) : 0;
  }
}

/// Moves this worker's own frames to the front, and returns how many they are.
size_t Worker::hand_off_others(net::Side from, std::span<net::Frame> frames) {
  for (const net::Frame& frame : frames) __builtin_prefetch(frame.data);
  size_t kept = 0;
  for (const net::Frame& frame : frames) {
    const unsigned owner = crew_.steering->owner(frame, from).value_or(id_);
    auto* buffer = static_cast<rte_mbuf*>(frame.buffer);
    if (owner == id_) {
      frames[kept++] = frame;
    } else if (!crew_.handoff.ring(id_, owner).push({buffer, from, Handoff::Task::process})) {
      handoff_drops_.add();
      rte_pktmbuf_free(buffer);
    }
  }
  handed_off_.add(frames.size() - kept);
  return kept;
}

bool Worker::read_handoffs(base::Now now) {
  bool any = false;
  for (unsigned from = 0; from < crew_.handoff.workers(); ++from) {
    if (from == id_) continue;
    base::Ring<Handoff::Item>& ring = crew_.handoff.ring(from, id_);
    for (Handoff::Item item{}; ring.pop(item);) {
      any = true;
      auto& piles = item.task == Handoff::Task::process ? to_process_ : to_transmit_;
      Pile& pile = piles[static_cast<size_t>(item.side)];
      pile.frames[pile.count++] = to_frame(item.buffer);
      if (pile.count == pile.frames.size()) break;
    }
    for (const net::Side side : {net::Side::outside, net::Side::inside}) {
      io_.transmit(side, to_transmit_[static_cast<size_t>(side)].take());
      const auto frames = to_process_[static_cast<size_t>(side)].take();
      if (!frames.empty()) engine_.process(side, frames, now);
    }
  }
  return any;
}

WorkerReport Worker::report() const {
  return {.cpu = cpu_,
          .busy = base::Duration(busy_ns_.get()),
          .heartbeat = base::Instant(base::Duration(heartbeat_ns_.get())),
          .handed_off = handed_off_.get(),
          .handoff_drops = handoff_drops_.get(),
          .buffer_shortages = io_.buffer_shortages()};
}

}  // namespace headgate::dpdk
