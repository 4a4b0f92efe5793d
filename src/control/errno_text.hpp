#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace headgate::control {

inline std::string errno_text() { return std::generic_category().message(errno); }

}  // namespace headgate::control
