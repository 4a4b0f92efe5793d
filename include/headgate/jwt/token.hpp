#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/jwt/keys.hpp"

namespace headgate::jwt {

constexpr size_t max_token_bytes = 16 << 10;
constexpr size_t max_claim_bytes = 1 << 10;
constexpr size_t max_claims = 64;

/// What a token is checked against, and what is wanted of it.
struct Expectation {
  std::string issuer;  ///< Both are checked unless they are empty.
  std::string audience;
  std::vector<std::string> claims;
  bool operator==(const Expectation&) const = default;
};

enum class Fault : uint8_t {
  none,
  malformed,
  other_algorithm,
  expired,
  other_issuer,
  other_audience,
  unknown_key,  ///< No key bears its `kid`, and no other signed it. Newer keys might verify it.
  bad_signature,
};

struct Verification {
  Fault fault = Fault::none;
  uint32_t key_serial = 0;
  uint32_t not_before = 0;  ///< Both in Unix seconds. The caller checks `not_before`.
  uint32_t expires = UINT32_MAX;
  /// One for each that is wanted. Empty if it is absent, too long, or no string, number or boolean.
  std::vector<std::string> claims;
};

/// Verifies a JWT in compact form (RFC 7519 §7.2). It allocates and takes up to 0.2 ms for each key
/// that it tries, so it is not for a worker.
Verification verify(std::string_view token, std::span<const SigningKey> keys,
                    const Expectation& expected, uint32_t unix_time);

}  // namespace headgate::jwt
