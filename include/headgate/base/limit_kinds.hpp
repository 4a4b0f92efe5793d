#pragma once

#include <cstdint>

// The words that configuration and the limiter share.
namespace headgate::base {

enum class Algorithm : uint8_t {
  token_bucket,
  leaky_bucket,
  fixed_window,
  sliding_log,
  sliding_window
};

enum class Scope : uint8_t { local, global, exact };

/// What shared rules do while Redis does not answer.
enum class OnFailure : uint8_t { local, allow, refuse };

}  // namespace headgate::base
