#pragma once

#include <string>

#include "text.hpp"

// The answers about bans, exemptions and the fleet, in words. Each gives whole lines.
namespace headgate::ctl {

std::string ban_text(const Json& result);
std::string unban_text(const Json& result);
std::string exempt_text(const Json& result);
std::string unexempt_text(const Json& result);
std::string fleet_text(const Json& result);

/// For exemptions too. The columns have fixed widths, so that a list can be printed as it arrives.
std::string bans_heading();
std::string bans_row(const Json& ban);

}  // namespace headgate::ctl
