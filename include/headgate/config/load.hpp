#pragma once

#include <string>
#include <string_view>

#include "headgate/config/config.hpp"

namespace headgate::config {

/// Both throw base::BadInput, with the file, line and key in the message.
Config load_file(const std::string& path);
Config load_text(std::string_view yaml, const std::string& file_name = "config");

}  // namespace headgate::config
