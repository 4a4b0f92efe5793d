#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "headgate/base/counter.hpp"
#include "headgate/limit/limiter.hpp"
#include "headgate/policy/policy.hpp"
#include "key_reader.hpp"
#include "plan_book.hpp"
#include "replies.hpp"
#include "request_matcher.hpp"
#include "settlement.hpp"
#include "token_service.hpp"

namespace headgate::policy {

/// One worker's counts for one rule under one plan.
struct alignas(64) RuleCounters {
  base::Counter matched;
  base::Counter refused;
  base::Counter delayed;
  base::Counter dry_run_refused;  ///< Also counted in `refused`.
};

/// One entry of a list of limits.
struct CompiledLimit {
  const limit::Quota* quota = nullptr;
  uint64_t salt = 0;  ///< XOR with Hit::key gives the bucket.
  /// What admission asks for at most. A dearer request needs a full bucket, and leaves it in debt.
  uint32_t max_cost = INT32_MAX;
  uint32_t reply_quota = Reply::no_quota;
};

struct CompiledRule;

/// What a rule allows a key: its own limits, or those of one plan.
struct alignas(64) Allowance {
  std::span<const CompiledLimit> limits;  ///< Empty: unlimited.
  RuleCounters* counters = nullptr;       ///< One for each worker.
  const CompiledRule* rule = nullptr;
  const config::Plan* plan = nullptr;
  SettlementId settlement = no_settlement;
  bool charges_at_once = true;  ///< False: the response is charged, and admission only checks.
  bool has_follow_up = false;   ///< An admission needs a ticket, or may leave a debt.
  bool dry_run = false;
};

struct CompiledRule {
  CompiledRule(const config::Rule& rule, RuleIndex& rule_index, const base::Hasher& hasher);

  [[nodiscard]] const KeyReader& reader(Hit::Basis basis) const {
    return basis == Hit::Basis::address ? address_key : key;
  }
  /// Where the names of its keys in the store start from.
  [[nodiscard]] const limit::Name& name_seed(Hit::Basis basis) const {
    return basis == Hit::Basis::address ? address_seed : key_seed;
  }
  /// XOR with the hash of a key's values gives Hit::key.
  [[nodiscard]] uint64_t salt(Hit::Basis basis) const {
    return basis == Hit::Basis::address ? address_salt : key_salt;
  }

  /// One, or one for each plan. If only some keys are enforced, as many again follow for the rest.
  std::vector<Allowance> allowances;
  uint64_t key_salt;
  uint32_t cost;
  bool by_plan;
  bool has_varying_cost;
  bool is_partly_enforced;
  bool is_plain = false;  ///< KeyReader::read_plain() may be tried.
  KeyReader key;

  KeyReader address_key;
  uint64_t address_salt;
  limit::Name key_seed;
  limit::Name address_seed;
  std::optional<MatchList> costs;
  Allowance keyless;  ///< Has no limits: for a request that is refused for want of a key.
  Allowance keyless_dry_run;
  uint32_t keyless_reply = Reply::no_quota;
  const config::Rule& settings;
  uint32_t index = 0;  ///< In `Config::rules`.
  uint32_t id;         ///< Of the name.
  /// By the name of the plan, or "". A reload hands them on, also those of plans that are gone.
  std::map<std::string, std::shared_ptr<RuleCounters[]>> counters;
};

/// One configuration, compiled. Nothing in it changes, so workers read it without a lock.
struct Rulebook {
  /// Takes over the counts of `earlier`. Throws base::BadInput.
  Rulebook(config::Config source, const Policy::Options& options, limit::Limiter& buckets,
           Settlements& settlements, const Rulebook* earlier);

  [[nodiscard]] const CompiledRule* find_rule(std::string_view name) const;

  std::shared_ptr<const config::Config> config;
  uint64_t generation;
  bool has_store;
  bool takes_shortcuts;
  bool has_shared_limits = false;
  bool has_list_plans = false;  ///< A key's buckets depend on its plan.
  RuleIndex index;
  base::PrefixSet trusted;
  std::vector<CompiledRule> rules;
  std::deque<std::vector<CompiledLimit>> limit_lists;  ///< What the allowances point into.
  PlanBook plans;
  std::optional<ValueReader> plan_source;  ///< For `plans.from`.
  std::optional<ValueReader> any_claim;    ///< For finding a request's token.
  std::shared_ptr<TokenService> tokens;    ///< Null without a `jwt` section.
  Replies replies;
  std::vector<PortUse> port_uses;
  std::vector<std::string> cost_headers;
  std::map<uint32_t, const CompiledRule*> banning_rules;  ///< By id.
};

}  // namespace headgate::policy
