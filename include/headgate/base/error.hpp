#pragma once

#include <stdexcept>

// Never thrown on the packet path. A message is one line: the place, the cause and the way out.
namespace headgate::base {

/// The job could not be done. Exit status 1.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Bad usage, configuration or input. Exit status 2.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace headgate::base
