#pragma once

#include <string>

#include "text.hpp"

// The appliance's answers in words. Each takes a command's result, and gives whole lines.
namespace headgate::ctl {

std::string notes_text(const Json& result);
std::string show_text(const Json& result);
std::string usage_text(const Json& keys);
std::string clear_text(const Json& result);
std::string explain_text(const Json& result);
std::string plan_text(const Json& result);
std::string plan_unset_text(const Json& result);
std::string reload_text(const Json& result);

}  // namespace headgate::ctl
