#pragma once

#include <cstdint>
#include <optional>

#include "headgate/base/hash.hpp"
#include "headgate/net/frame.hpp"

namespace headgate::net {

/// A hash that both directions of a TCP connection or UDP flow share, to choose its worker by.
/// None for other frames, which any worker may take.
std::optional<uint64_t> steering_hash(const Frame& frame, Side from, const base::Hasher& hasher);

}  // namespace headgate::net
