#pragma once

#include "headgate/control/protocol.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::control {

/// The result of the command `top`.
Json top_json(const policy::Policy& policy);

}  // namespace headgate::control
