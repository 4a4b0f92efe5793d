#pragma once

#include <string>

#include "headgate/control/protocol.hpp"

namespace headgate::control {

/// Runs one command in the appliance behind `socket_path`, and returns its result. Throws
/// base::BadInput or base::Failure, also when the appliance is silent for half a minute.
Json call(const std::string& socket_path, const std::string& command, const Json& fields);

}  // namespace headgate::control
