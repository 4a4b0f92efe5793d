#pragma once

#include <cstdint>

namespace headgate::bpf {

/// Frames dropped in the driver, which no engine saw.
struct Drops {
  uint64_t denied = 0;
  uint64_t banned = 0;
};

}  // namespace headgate::bpf
