#include "headgate/base/sha256.hpp"

#include <nettle/base16.h>
#include <nettle/sha2.h>

#include "headgate/base/bytes.hpp"

namespace headgate::base {

Sha256 sha256(std::string_view bytes) {
  sha256_ctx context;
  sha256_init(&context);
  if (!bytes.empty()) sha256_update(&context, bytes.size(), as_bytes(bytes).data());
  Sha256 digest;
  sha256_digest(&context, digest.size(), digest.data());
  return digest;
}

std::string to_hex(std::span<const uint8_t> bytes) {
  std::string hex(bytes.size() * 2, '0');
  base16_encode_update(hex.data(), bytes.size(), bytes.data());
  return hex;
}

}  // namespace headgate::base
