#pragma once

#include <random>

namespace headgate::policy {

/// For jitter and sampling, which need no secrecy. The constants are those of Knuth's MMIX; use
/// the high bits, as base::reduce() does.
using RandomNumbers =
    std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0>;

}  // namespace headgate::policy
