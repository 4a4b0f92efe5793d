#pragma once

#include <string>
#include <string_view>

#include "headgate/config/config.hpp"

namespace headgate::config {

/// Both throw base::BadInput, with the file, line and key in the message.
Config load_file(const std::string& path);
Config load_text(std::string_view yaml, const std::string& file_name = "config");

/// A whole file of at most max_file_bytes; "-" is standard input. Throws base::BadInput.
std::string read_bounded_file(const std::string& path);

}  // namespace headgate::config
