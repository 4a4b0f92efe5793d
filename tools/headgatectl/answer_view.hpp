#pragma once

#include <string>

#include "text.hpp"

// The appliance's answers in words. Each takes a command's result, and gives whole lines.
namespace headgate::ctl {

std::string show_text(const Json& result);
std::string clear_text(const Json& result);
std::string explain_text(const Json& result);
std::string ban_text(const Json& result);
std::string unban_text(const Json& result);
std::string plan_text(const Json& result);
std::string plan_unset_text(const Json& result);
std::string reload_text(const Json& result);

/// The columns have fixed widths, so that a long list can be printed as it arrives.
std::string bans_heading();
std::string bans_row(const Json& ban);

}  // namespace headgate::ctl
