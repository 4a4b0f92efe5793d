#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct evp_pkey_st;

namespace headgate::jwt {

enum class SignatureAlgorithm : uint8_t { hs256, rs256, es256, eddsa };

/// By its name in a token or a JWK. None for any other, "none" included.
std::optional<SignatureAlgorithm> algorithm_named(std::string_view name);

/// A key serves one algorithm only, so a token cannot choose how it is used (RFC 8725 §3.1).
struct SigningKey {
  SignatureAlgorithm algorithm = SignatureAlgorithm::hs256;
  std::string id;        ///< Its `kid`, if it has one.
  std::string material;  ///< The secret, or the public key in DER.
  std::shared_ptr<evp_pkey_st> public_key;
  uint32_t serial = 0;  ///< See KeySource::Serials.

  [[nodiscard]] bool has_signed(std::string_view message, std::string_view signature) const;
};

constexpr size_t max_keys = 100;
constexpr size_t max_key_file_bytes = 1 << 20;

/// Reads a JWKS, a lone JWK, or PEM public keys and certificates. It passes over keys for other
/// algorithms or for encryption. Throws base::BadInput if a key is damaged or none is left.
std::vector<SigningKey> parse_keys(std::string_view text);

}  // namespace headgate::jwt
