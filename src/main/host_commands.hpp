#pragma once

#include <string>

// The commands that look at this host or change it. Each prints to stdout, returns the exit status,
// and throws base::BadInput or base::Failure.
namespace headgate::main {

/// Checks the host against the file, and says how to mend each finding. Changes nothing.
int doctor(const std::string& config_file);

/// Removes every hook that Headgate left on the file's interfaces.
int detach(const std::string& config_file);

}  // namespace headgate::main
