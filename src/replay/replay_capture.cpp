#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <vector>

#include "capture_file.hpp"
#include "frame_pool.hpp"
#include "headgate/base/error.hpp"
#include "headgate/engine/engine.hpp"
#include "link_layer.hpp"
#include "segments.hpp"
#include "sides.hpp"
#include "sources.hpp"
#include "tunnels.hpp"
#include "watch.hpp"

namespace headgate::replay {
namespace {

constexpr uint64_t packets_between_progress = 1024;
constexpr size_t max_ports_named = 8;
/// Queues of one card stamp their packets a little out of order, which matters to no rule.
constexpr base::Duration harmless_disorder = std::chrono::seconds(1);

template <class Reason>
void list_counts(const base::Counters<Reason>& counters, std::vector<policy::NamedCount>& list) {
  for (size_t index = 0; index < counters.size; ++index) {
    const auto reason = static_cast<Reason>(index);
    if (const uint64_t count = counters[reason].get())
      list.push_back({engine::name(reason), count});
  }
}

/// One capture, and the next of its packets.
struct OpenCapture {
  OpenCapture(Input input, size_t place)
      : file(std::move(input)),
        link(file.link_type(), file.input().name()),
        index(place),
        packet(file.next()) {}

  CaptureFile file;
  LinkLayer link;
  size_t index;
  uint64_t number = 1;  ///< Of `packet`.
  std::optional<CapturedPacket> packet;
};

class CaptureReplay {
 public:
  CaptureReplay(const config::Config& config, const Options& options, Report& report)
      : config_(config),
        report_(report),
        sides_(config),
        watch_(config, options, report),
        pool_(config.dpdk.mtu),
        engine_({.connections = config.tables.connections,
                 .hasher = watch_.hasher(),
                 .watch_only = true},
                watch_.decider(), pool_) {}

  void take(OpenCapture& capture) {
    const CapturedPacket& captured = *capture.packet;
    ++report_.records;
    const LinkLayer::Result result = capture.link.to_ethernet(captured, frame_);
    if (result == LinkLayer::Result::duplicate) {
      ++report_.duplicates;
      return;
    }
    if (captured.missing_bytes > 0) {
      report_.problems.add(capture.number,
                           fmt::format("its last {} bytes were not captured; use tcpdump -s 0",
                                       captured.missing_bytes),
                           capture.index);
    } else if (result == LinkLayer::Result::too_short) {
      report_.problems.add(capture.number, "it is shorter than its link header", capture.index);
    }
    if (result == LinkLayer::Result::frame) process(captured);
  }

  void finish() {
    engine_.stop(watch_.now());
    watch_.finish();
    const engine::Stats& stats = engine_.stats();
    for (size_t index = 0; index < stats.uninspected.size; ++index) {
      report_.uninspected[index].value =
          stats.uninspected[static_cast<engine::Uninspected>(index)].get();
    }
    list_counts(stats.drops, report_.events);
    list_counts(stats.events, report_.events);
    note_ports();
    if (const auto note = tunnels_.note()) report_.notes.push_back(*note);
    if (late_packets_ > 0) {
      report_.notes.push_back(fmt::format(
          "{} packets are over a second older than one before them, and were taken at its time; "
          "sort the capture with reordercap",
          late_packets_));
    }
  }

 private:
  void process(const CapturedPacket& captured) {
    const base::Now now = watch_.advance_to(captured.time);
    late_packets_ += now.since_epoch() - captured.time > harmless_disorder;
    engine_.advance(now);

    tunnels_.unwrap(frame_);
    const net::Packet packet = parse_captured(frame_, captured.missing_bytes);
    const net::Side from = sides_.of(packet);
    if (packet.kind > net::Packet::Kind::udp) {
      ++tcp_packets_[from == net::Side::outside ? packet.destination_port : packet.source_port];
    }
    for_each_segment(packet, config_.dpdk.mtu, [&](std::span<const uint8_t> segment) {
      const net::Frame frame = pool_.copy_of(segment);
      engine_.process(from, {&frame, 1}, now);
    });
  }

  /// A capture in which nothing was counted says why.
  void note_ports() {
    const auto matched = [](const Report::Rule& rule) { return rule.stats.matched > 0; };
    if (report_.records == 0 || report_.requests.seen > 0 ||
        std::ranges::any_of(report_.rules, matched)) {
      return;
    }
    std::vector<std::pair<uint16_t, uint64_t>> ports(tcp_packets_.begin(), tcp_packets_.end());
    std::ranges::stable_sort(ports, std::greater(), &std::pair<uint16_t, uint64_t>::second);
    std::vector<std::string> busiest;
    for (const auto& [port, packets] : ports) {
      if (busiest.size() < max_ports_named) {
        busiest.push_back(fmt::format("{} ({} packets)", port, packets));
      }
    }
    report_.notes.push_back(
        ports.empty()
            ? "the capture holds no TCP traffic"
            : fmt::format(
                  "no request was found on the inspected ports (http: [{}], tls: [{}]); the "
                  "capture's busiest TCP server ports are {}; list those that carry "
                  "cleartext HTTP under inspect.http",
                  fmt::join(config_.inspect.http, ", "), fmt::join(config_.inspect.tls, ", "),
                  fmt::join(busiest, ", ")));
  }

  const config::Config& config_;
  Report& report_;
  Tunnels tunnels_;
  Sides sides_;
  Watch watch_;
  FramePool pool_;
  engine::Engine engine_;
  std::vector<uint8_t> frame_;
  std::map<uint16_t, uint64_t> tcp_packets_;  // By server port.
  uint64_t late_packets_ = 0;
};

}  // namespace

/// Several captures are merged by the time of their next packets.
void replay_captures(const config::Config& config, const Options& options, Inputs& inputs,
                     Report& report) {
  if (options.log_format || options.host) {
    throw base::BadInput(report.inputs.front().name +
                         ": it is a capture; --log-format and --host are for access logs");
  }
  std::list<OpenCapture> captures;
  while (std::optional<Input> input = inputs.next())
    captures.emplace_back(std::move(*input), captures.size());
  CaptureReplay replay(config, options, report);
  std::vector<std::string> damage;
  while (!captures.empty()) {
    const auto next = std::ranges::min_element(captures, {}, [](const OpenCapture& capture) {
      return capture.packet ? capture.packet->time : base::Duration::min();
    });
    const Input& input = next->file.input();
    if (next->packet) {
      if (report.records % packets_between_progress == 0)
        options.on_progress({"Replaying", input.position(), input.size()});
      replay.take(*next);
      next->packet = next->file.next();
      ++next->number;
      continue;
    }
    if (const std::string& cause = next->file.damage(); !cause.empty()) {
      report.problems.add(next->number, cause, next->index);
      damage.push_back(fmt::format("{} cannot be read past packet {}: {}", input.name(),
                                   next->number - 1, cause));
    }
    captures.erase(next);
  }
  replay.finish();
  report.notes.insert(report.notes.end(), damage.begin(), damage.end());
}

}  // namespace headgate::replay
