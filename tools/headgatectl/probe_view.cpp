#include "probe_view.hpp"

#include <fmt/format.h>

#include <array>

namespace headgate::ctl {
namespace {

struct EndWords {
  const char* name;
  const char* sentence;
};

EndWords words_for(ProbeEnd end) {
  constexpr std::array<EndWords, 4> words{
      {{"recovered", "A request passed again after the wait."},
       {"requests", "Stopped at the bound on requests (--count)."},
       {"time", "Stopped: going on would pass the bound on time (--max-time)."},
       {"retries", "Stopped at the bound on retries in a row (--retries)."}}};
  return words[static_cast<size_t>(end)];
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::optional<Seconds>& value) { return value ? Json(value->count()) : Json(); }

}  // namespace

std::string attempt_text(const Attempt& attempt) {
  const Response& response = attempt.response;
  const Quota quota = read_quota(response);
  std::vector<std::string> parts{response.status == 0 ? response.error
                                                      : std::to_string(response.status)};
  if (quota.remaining) {
    parts.push_back(fmt::format("{}{} left", *quota.remaining,
                                quota.limit ? fmt::format(" of {}", *quota.limit) : ""));
  }
  if (attempt.wait) {
    parts.push_back(attempt.told_to_wait
                        ? "waiting " + span_text(attempt.wait->count()) + " as Retry-After says"
                        : "backing off for " + span_text(attempt.wait->count()));
  }
  return fmt::format("{:8.3f} s  {}\n", attempt.at.count(), join(parts));
}

void ProbeSummary::add(const Attempt& attempt) {
  const Response& response = attempt.response;
  const Quota quota = read_quota(response);
  if (quota.limit) quota_ = quota;
  switch (attempt.outcome) {
    case Attempt::Outcome::admitted: ++admitted_; break;
    case Attempt::Outcome::unanswered: ++unanswered_; break;
    case Attempt::Outcome::refused:
      if (refused_++ == 0) {
        admitted_before_limit_ = admitted_;
        retry_after_ = read_retry_after(response);
      }
  }
  attempts_.push_back({{"at_seconds", attempt.at.count()},
                       {"status", response.status == 0 ? Json() : Json(response.status)},
                       {"error", response.status == 0 ? Json(response.error) : Json()},
                       {"remaining", or_null(quota.remaining)},
                       {"wait_seconds", or_null(attempt.wait)}});
}

Json ProbeSummary::json(ProbeEnd end) const {
  return {{"limited", refused_ > 0},
          {"limit", or_null(quota_.limit)},
          {"window_seconds", or_null(quota_.window_seconds)},
          {"admitted_before_limit", or_null(admitted_before_limit_)},
          {"retry_after", or_null(retry_after_)},
          {"admitted", admitted_},
          {"refused", refused_},
          {"unanswered", unanswered_},
          {"end", words_for(end).name},
          {"attempts", attempts_}};
}

std::string ProbeSummary::text(ProbeEnd end) const {
  std::string text =
      fmt::format("{} admitted, {} refused, {} unanswered.\n", admitted_, refused_, unanswered_);
  if (admitted_before_limit_) {
    text += fmt::format("Met a limit after {} admitted, {}.\n", *admitted_before_limit_,
                        retry_after_ ? "with Retry-After " + span_text(retry_after_->count())
                                     : "without Retry-After");
  } else if (unanswered_ == 0) {
    text += "Met no limit.\n";
  }
  if (quota_.limit) {
    text += fmt::format("The server gives its limit as {}{}.\n", *quota_.limit,
                        quota_.window_seconds ? " per " + span_text(*quota_.window_seconds) : "");
  }
  return text + words_for(end).sentence + "\n";
}

}  // namespace headgate::ctl
