#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace headgate::base {

using Sha256 = std::array<uint8_t, 32>;

/// Does not allocate, so a worker may call it.
Sha256 sha256(std::string_view bytes);

/// In lower case.
std::string to_hex(std::span<const uint8_t> bytes);

}  // namespace headgate::base
