#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/control/protocol.hpp"

// Figures and tables for people to read.
namespace headgate::ctl {

using control::Json;

std::string grouped(uint64_t count);             ///< 1,234,567
std::string compact(double amount);              ///< 0.5, 12, 1.23k, 45.6M
std::string percent(double part, double whole);  ///< 12.5%, or "-" of nothing
std::string span_text(double seconds);           ///< 4 ms, 12 s, 3 min 20 s, 2 d 5 h

/// A string from the appliance, made safe for a terminal; "-" for null.
std::string safe(const Json& text);

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// `alignment` has an "l" or an "r" for each column. Each line ends in a newline.
std::string table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

}  // namespace headgate::ctl
