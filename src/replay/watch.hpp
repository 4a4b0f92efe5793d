#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "decision_file.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/replay/replay.hpp"
#include "limited_counts.hpp"
#include "peaks.hpp"

namespace headgate::replay {

/// What logs and captures share: the rules as one host, the input's clock, and the tally of what
/// the rules decide.
class Watch final : policy::Observer {
 public:
  Watch(const config::Config& config, const Options& options, Report& report);

  [[nodiscard]] const base::Hasher& hasher() const { return hasher_; }
  policy::Decider& decider() { return policy_.decider(0); }

  /// Moves the clock to a time since the Unix epoch, but never back.
  base::Now advance_to(base::Duration unix_time);
  [[nodiscard]] base::Now now() const { return now_; }

  /// What the next request will get, where that is known ahead. The head must last until then.
  void expect_response(uint16_t status, std::string_view head) {
    status_ = status;
    response_head_ = head;
  }

  /// Completes the report and the file of decisions.
  void finish();

 private:
  void on_decision(const policy::Record& record, std::span<const policy::RuleOutcome> rules,
                   const policy::KeyNames& keys) override;
  [[nodiscard]] bool wants_keys() const override { return decisions_.has_value(); }

  void note_use(const policy::RuleOutcome& outcome, base::Duration time);
  void suggest();

  const config::Config& config_;
  Report& report_;
  base::Hasher hasher_{0};
  policy::Policy policy_;
  std::optional<DecisionFile> decisions_;
  base::Now now_;
  uint64_t moves_ = 0;
  LimitedCounts clients_;
  std::vector<LimitedCounts> keys_;  // For each rule.
  std::vector<Peaks> peaks_;         // Likewise, with --suggest.
  std::optional<uint16_t> status_;
  std::string_view response_head_;
  std::vector<std::string> setup_notes_;
  bool has_banned_ = false;
  // In the order of policy::Request::Kind.
  std::array<Timeline, 4> timelines_{{{"requests"}, {"handshakes"}, {"connections"}, {"packets"}}};
};

}  // namespace headgate::replay
