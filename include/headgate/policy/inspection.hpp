#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headgate/policy/decision.hpp"

// Answers to an operator's questions.
namespace headgate::policy {

/// One key under one limit.
struct LimitState {
  config::Rate rate;
  bool applies = true;  ///< False: another plan's limit, of which only the use is meant.
  uint64_t used = 0;    ///< In this window. For a bucket or log: what has not come back yet.
  std::optional<uint64_t> used_before;  ///< In the window before, if it counts by windows.
  uint64_t remaining = 0;
  base::Duration reset{};
  base::Duration retry_after{};
};

/// One key under one rule. The main figures are those of the limit that is nearest to refusing.
struct KeyState {
  std::string rule;
  std::string key;                    ///< Printable; secrets appear as the start of their SHA-256.
  std::string plan;                   ///< Empty unless the rule goes by plan.
  std::optional<config::Rate> limit;  ///< None: unlimited, or no bucket applies.
  uint64_t remaining = 0;
  base::Duration reset{};        ///< Until the quota is whole again.
  base::Duration retry_after{};  ///< Zero if a request would be admitted now.
  std::vector<LimitState> limits;
  bool of_fleet = false;         ///< The store gave the counts. Otherwise they are this host's.
  bool plan_is_unknown = false;  ///< It comes with each request, and this host has had none.
};

struct Explanation {
  struct Rule {
    enum class Outcome : uint8_t {
      admits,
      refuses,
      unlimited,
      excepted,             ///< It matches, but so does its `except`.
      skipped_missing_key,  ///< `missing_key: skip`.
      refuses_missing_key,  ///< `missing_key: refuse`.
    };
    Outcome outcome = Outcome::admits;
    bool dry_run = false;
    bool by_address = false;  ///< The key is missing or unknown, so the address stands in.
    uint32_t cost = 0;        ///< What the request would be charged. Zero if no limit counts it.
    KeyState state;
  };

  base::Address client;
  std::string path;  ///< As it is matched; not escaped.
  bool exempt = false;
  Block block = Block::none;
  Verdict verdict = Verdict::allow;  ///< `allow` or `refuse`.
  std::vector<Rule> rules;           ///< In the order of the file.
};

/// The names in JSON.
std::string_view name(Explanation::Rule::Outcome outcome);
std::string_view name(Verdict verdict);

}  // namespace headgate::policy
