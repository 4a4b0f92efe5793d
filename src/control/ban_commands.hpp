#pragma once

#include <sys/types.h>

#include <cstddef>

#include "headgate/control/protocol.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::control {

/// The value of `--for`. Throws base::BadInput.
base::Duration read_length(const std::string& text);

Json run_ban(policy::Policy& policy, const redis::Sync& sync, const Fields& fields, uid_t caller);
Json run_unban(policy::Policy& policy, const redis::Sync& sync, const Fields& fields, uid_t caller);
Json run_exempt(policy::Policy& policy, const redis::Sync& sync, const Fields& fields,
                uid_t caller);
Json run_unexempt(policy::Policy& policy, const redis::Sync& sync, const Fields& fields,
                  uid_t caller);

/// These list in pages, so that no reply is large. A page goes on after the address `after`.
constexpr size_t entries_per_page = 5000;
Json run_bans(const policy::Policy& policy, const Fields& fields);
Json run_exemptions(const policy::Policy& policy, const Fields& fields);

}  // namespace headgate::control
