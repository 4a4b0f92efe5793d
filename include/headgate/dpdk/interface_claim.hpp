#pragma once

#include "headgate/base/descriptor.hpp"
#include "headgate/dpdk/interface.hpp"

namespace headgate::dpdk {

/// Keeps other Headgate processes off an interface for as long as the descriptor is open. It waits
/// a moment for one that is ending, then throws base::Failure with the holder's process id.
base::Descriptor claim(const Interface& interface);

}  // namespace headgate::dpdk
