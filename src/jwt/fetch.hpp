#pragma once

#include <stop_token>
#include <string>

// Getting the text of a key set. Both throw base::BadInput with the cause, and stop reading a
// little past max_key_file_bytes.
namespace headgate::jwt {

std::string read_key_file(const std::string& path);

/// Over https only, within five seconds. `ca_file` is in place of the system's CAs, if it is given.
std::string download_keys(const std::string& url, const std::string& ca_file, std::stop_token stop);

}  // namespace headgate::jwt
