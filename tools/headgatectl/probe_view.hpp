#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "probe.hpp"
#include "text.hpp"

namespace headgate::ctl {

/// One line, as it happens.
std::string attempt_text(const Attempt& attempt);

/// What a probe has found.
class ProbeSummary {
 public:
  void add(const Attempt& attempt);

  [[nodiscard]] bool was_answered() const { return admitted_ + refused_ > 0; }
  [[nodiscard]] Json json(ProbeEnd end) const;
  [[nodiscard]] std::string text(ProbeEnd end) const;

 private:
  unsigned admitted_ = 0;
  unsigned refused_ = 0;
  unsigned unanswered_ = 0;
  std::optional<unsigned> admitted_before_limit_;
  std::optional<Seconds> retry_after_;
  Quota quota_;  ///< The last that was told.
  Json attempts_ = Json::array();
};

}  // namespace headgate::ctl
