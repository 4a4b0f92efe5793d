#pragma once

#include <cstdint>
#include <span>

namespace headgate::bpf {

/// A compiled file of programs/.
using Image = std::span<const uint8_t>;

extern const Image bypass_image;
extern const Image filter_image;
extern const Image placeholder_image;

}  // namespace headgate::bpf
