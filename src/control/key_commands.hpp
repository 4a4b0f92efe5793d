#pragma once

#include <sys/types.h>

#include "headgate/control/protocol.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"

// The commands about one key. A secret key is named, in results and in the log, by the start of its
// SHA-256.
namespace headgate::control {

Json run_show(const policy::Policy& policy, redis::Sync& sync, const Fields& fields);
/// Fails if the rule is shared and Redis does not answer, since a bill must not go by one host.
Json run_usage(const policy::Policy& policy, redis::Sync& sync, const Fields& fields);
Json run_clear(policy::Policy& policy, redis::Sync& sync, const Fields& fields, uid_t caller);
Json run_plan_set(const config::Config& config, redis::Sync& sync, const Fields& fields,
                  uid_t caller);
Json run_plan_get(const config::Config& config, redis::Sync& sync, const Fields& fields);
Json run_plan_unset(const config::Config& config, redis::Sync& sync, const Fields& fields,
                    uid_t caller);

Json key_state_json(const policy::KeyState& state);

/// Asks Redis, if there is one. Where that fails the key has no plan, and `notes` says so.
policy::PlanSource plans_from(redis::Sync& sync, Json& notes);
/// Where that fails the figures are this host's, and `notes` says so.
policy::CountSource counts_from(redis::Sync& sync, Json& notes);

}  // namespace headgate::control
