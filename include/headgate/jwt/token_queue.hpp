#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "headgate/base/doorbell.hpp"
#include "headgate/base/ring.hpp"
#include "headgate/jwt/token.hpp"

namespace headgate::jwt {

/// One token on its way to the verifier, and then the answer on its way back.
struct TokenCheck {
  uint64_t id;
  uint32_t unix_time;
  uint32_t client;  ///< For the asker.
  bool is_suspect;

  Fault fault;
  uint32_t key_serial;
  uint32_t not_before;
  uint32_t expires;

  /// The token. In the answer, each claim as two bytes of length and then its text.
  uint32_t size;
  std::array<char, max_token_bytes> bytes;
};

/// Carries tokens from one worker to the verifier and back. The rings hold indexes of `checks`.
struct TokenQueue {
  static constexpr uint32_t capacity = 4096;

  // Only the pages that tokens reach are ever touched.
  std::unique_ptr<TokenCheck[]> checks = std::make_unique_for_overwrite<TokenCheck[]>(capacity);
  base::Ring<uint32_t> urgent{capacity};
  base::Ring<uint32_t> patient{capacity};  ///< Served only while bad tokens are within their share.
  base::Ring<uint32_t> answered{capacity};
  base::Doorbell* asker = nullptr;
};

}  // namespace headgate::jwt
