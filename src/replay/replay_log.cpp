#include <algorithm>
#include <vector>

#include "logged_request.hpp"
#include "ordered_log.hpp"
#include "sources.hpp"
#include "watch.hpp"

namespace headgate::replay {
namespace {

/// The admitted requests whose responses have yet to end, on the log's clock.
class OpenRequests {
 public:
  explicit OpenRequests(Watch& watch) : watch_(watch) {}

  void add(const policy::Ticket& ticket, base::Duration end) {
    open_.push_back({end, ticket});
    std::ranges::push_heap(open_, std::greater(), &Open::end);
  }

  void end_until(base::Duration time) {
    for (; !open_.empty() && open_.front().end <= time; open_.pop_back()) {
      std::ranges::pop_heap(open_, std::greater(), &Open::end);
      watch_.decider().on_end(open_.back().ticket, watch_.advance_to(open_.back().end));
    }
  }

 private:
  struct Open {
    base::Duration end;
    policy::Ticket ticket;
  };

  Watch& watch_;
  std::vector<Open> open_;  // A heap, with the next to end on top.
};

}  // namespace

void replay_logs(const config::Config& config, const Options& options, Inputs& inputs,
                 Report& report) {
  LogReader reader(config, options.log_format);
  LoggedRequests requests(config, options, reader.parts());
  OrderedLog log(reader, options, report);
  while (std::optional<Input> input = inputs.next()) log.add(std::move(*input));

  Watch watch(config, options, report);
  policy::Decider& decider = watch.decider();
  OpenRequests open(watch);
  policy::Request request{.proven = true};
  while (const std::optional<LogLine> line = log.next()) {
    const LoggedRequest logged = requests.build(*line);
    if (logged.head == nullptr) {
      report.problems.add(line->number, "it records no valid HTTP request", line->input);
      continue;
    }
    request.head = logged.head;
    request.peer = line->peer;
    request.port = logged.port;
    open.end_until(line->time);
    const base::Now now = watch.advance_to(line->time);
    watch.expect_response(logged.status, logged.response_head);
    const policy::Decision decision = decider.decide(request, now);
    if (!decision.has_ticket) continue;
    if (logged.status != 0)
      decider.on_response(decision.ticket, logged.status, logged.response_head, now);
    open.add(decision.ticket, line->time + logged.duration);
  }
  report.notes = requests.notes();
  watch.finish();
}

}  // namespace headgate::replay
