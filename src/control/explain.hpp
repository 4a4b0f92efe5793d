#pragma once

#include "headgate/control/protocol.hpp"
#include "headgate/policy/policy.hpp"
#include "headgate/redis/sync.hpp"

namespace headgate::control {

/// What would become of a request on a new connection: every rule that its packets, its connection,
/// and its head or TLS handshake would meet. Charges nothing.
Json run_explain(const policy::Policy& policy, redis::Sync& sync, const Fields& fields);

}  // namespace headgate::control
