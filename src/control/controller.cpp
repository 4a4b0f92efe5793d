#include "headgate/control/controller.hpp"

#include <spdlog/spdlog.h>

#include <atomic>
#include <mutex>

#include "ban_commands.hpp"
#include "decision_log.hpp"
#include "explain.hpp"
#include "fleet_status.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"
#include "json_values.hpp"
#include "key_commands.hpp"
#include "metrics.hpp"
#include "server.hpp"
#include "stats.hpp"
#include "top.hpp"

namespace headgate::control {
namespace {

/// Compiling thousands of regular expressions takes many seconds.
bool asks_for_reload(std::string_view received) {
  bool is_reload = false;
  answer(received, [&](const std::string& command, const Fields&) {
    is_reload = command == "reload";
    return Json();
  });
  return is_reload;
}

}  // namespace

class Controller::Parts {
 public:
  Parts(Outlets outlets, policy::Policy& policy, redis::Sync& sync, ProcessCallbacks process)
      : policy_(policy), sync_(sync), process_(std::move(process)) {
    const std::lock_guard lock(reload_mutex_);
    use(std::move(outlets));
  }

  std::optional<std::string> answer(std::string_view received, uid_t caller) {
    return control::answer(received, [&](const std::string& command, const Fields& fields) {
      return run(command, fields, caller);
    });
  }

  void tick() {
    const base::Now now = base::read_clocks();
    status_.tick(now.mono, policy_, process_.report, sync_);
    const std::vector<policy::Ban> earned = policy_.maintain(now);
    if (earned.empty()) return;
    process_.blocks_changed();
    // One line for each tick, however many there are.
    spdlog::info("rule {} banned {} for {} s{}", base::printable(earned[0].rule),
                 base::to_string(earned[0].prefix), seconds_rounded_up(earned[0].until - now.mono),
                 earned.size() > 1 ? fmt::format("; {} more were banned", earned.size() - 1) : "");
  }

  /// Logs and counts the outcome, and returns the error if there was one.
  std::exception_ptr reload(const std::string& who) {
    const std::lock_guard lock(reload_mutex_);
    process_.reload_begins();
    decision_log_.reopen();
    std::exception_ptr failure;
    try {
      spdlog::info("{}: reload: {}", who, replace_configuration());
    } catch (const std::exception& error) {
      spdlog::error("{}: reload failed and changed nothing: {}", who, error.what());
      failure = std::current_exception();
    }
    (failure ? failed_reloads_ : reloads_).add();
    last_reload_ok_ = !failure;
    process_.reload_ends();
    return failure;
  }

 private:
  Json run(const std::string& command, const Fields& fields, uid_t caller) {
    if (command == "stats") return stats();
    if (command == "top") return top_json(policy_);
    if (command == "show") return run_show(policy_, sync_, fields);
    if (command == "clear") return run_clear(policy_, sync_, fields, caller);
    if (command == "usage") return run_usage(policy_, sync_, fields);
    if (command == "explain") return run_explain(policy_, sync_, fields);
    if (command == "ban") return mirrored(run_ban(policy_, sync_, fields, caller));
    if (command == "unban") return mirrored(run_unban(policy_, sync_, fields, caller));
    if (command == "bans") return run_bans(policy_, fields);
    if (command == "exempt") return mirrored(run_exempt(policy_, sync_, fields, caller));
    if (command == "unexempt") return mirrored(run_unexempt(policy_, sync_, fields, caller));
    if (command == "exemptions") return run_exemptions(policy_, fields);
    if (command == "fleet") return run_fleet(*policy_.config(), sync_);
    if (command == "plan_set") return run_plan_set(*policy_.config(), sync_, fields, caller);
    if (command == "plan_get") return run_plan_get(*policy_.config(), sync_, fields);
    if (command == "plan_unset") return run_plan_unset(*policy_.config(), sync_, fields, caller);
    if (command == "reload") return run_reload(caller);
    throw base::BadInput("request: command: unknown to release " HEADGATE_VERSION
                         "; use the headgatectl of that release");
  }

  /// The caller hears of a change only once XDP has it too.
  [[nodiscard]] Json mirrored(Json result) const {
    process_.blocks_changed();
    return result;
  }

  [[nodiscard]] Json stats() const {
    return stats_json(policy_.stats(), process_.report(), sync_.health(),
                      {.uptime = std::chrono::steady_clock::now() - started_,
                       .reloads = reloads_.get(),
                       .failed_reloads = failed_reloads_.get(),
                       .last_reload_ok = last_reload_ok_,
                       .records_written = decision_log_.written(),
                       .records_lost = decision_log_.lost(),
                       .access = policy_.access().stats(),
                       .failing_deny_files =
                           process_.deny_files != nullptr ? process_.deny_files->failing() : 0});
  }

  Json run_reload(uid_t caller) {
    if (const auto failure = reload(fmt::format("uid {}", caller))) std::rethrow_exception(failure);
    const auto config = policy_.config();
    return {{"reloaded", true},
            {"file", config->file},
            {"rules", config->rules.size()},
            {"notes", config::warnings(*config)}};
  }

  /// Everything that can fail comes before the first change. Returns what to log.
  std::string replace_configuration() {
    const auto before = policy_.config();
    config::Config next = config::load_file(before->file);
    Outlets outlets = open_outlets(next, *before, outlets_);
    policy_.reload(std::move(next));

    const auto after = policy_.config();
    for (const std::string& warning : config::warnings(*after)) spdlog::warn("{}", warning);
    sync_.reload(after->redis);
    if (process_.deny_files != nullptr) process_.deny_files->refresh();
    use(std::move(outlets));
    process_.blocks_changed();
    return fmt::format("{} is in force, rules: {}", after->file, after->rules.size());
  }

  void use(Outlets outlets) {
    outlets_ = std::move(outlets);
    decision_log_.write_to(outlets_.decision_log);
    metrics_server_.listen(outlets_.metrics);
    socket_server_.listen(outlets_.control_socket);
  }

  policy::Policy& policy_;
  redis::Sync& sync_;
  const ProcessCallbacks process_;
  const base::Instant started_ = std::chrono::steady_clock::now();
  StatusReporter status_;

  std::mutex reload_mutex_;  // Guards the outlets, and gives the next three one writer.
  base::Counter reloads_;
  base::Counter failed_reloads_;
  std::atomic<bool> last_reload_ok_{true};
  Outlets outlets_;

  // The threads come last, so that they end first.
  DecisionLog decision_log_{
      [this](policy::StoredRecord& record) { return policy_.next_refusal(record); }};
  Server metrics_server_{"metrics", [this](std::string_view received, uid_t) {
                           return answer_scrape(received, [this] { return stats(); });
                         }};
  Server socket_server_{
      "control",
      [this](std::string_view received, uid_t caller) { return answer(received, caller); },
      Server::default_patience, asks_for_reload};
};

Controller::Controller(Outlets outlets, policy::Policy& policy, redis::Sync& sync,
                       ProcessCallbacks process)
    : parts_(std::make_unique<Parts>(std::move(outlets), policy, sync, std::move(process))) {}

Controller::~Controller() = default;

void Controller::tick() { parts_->tick(); }

void Controller::hang_up() { parts_->reload("SIGHUP"); }

std::optional<std::string> Controller::answer(std::string_view received, uid_t caller) {
  return parts_->answer(received, caller);
}

}  // namespace headgate::control
