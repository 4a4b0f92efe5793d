#include <openssl/crypto.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>

#include "headgate/jwt/keys.hpp"
#include "openssl.hpp"

namespace headgate::jwt {
namespace {

bool is_hmac_of(std::string_view secret, std::string_view message, std::string_view signature) {
  std::array<uint8_t, 32> mac{};
  return signature.size() == mac.size() &&
         HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
              base::as_bytes(message).data(), message.size(), mac.data(), nullptr) != nullptr &&
         CRYPTO_memcmp(mac.data(), signature.data(), mac.size()) == 0;
}

/// A token has R and S side by side (RFC 7518 §3.4), and OpenSSL takes them in DER.
std::string ecdsa_in_der(std::string_view signature) {
  const Owned<ECDSA_SIG> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  if (signature.size() != 64 || !pair) return {};
  ECDSA_SIG_set0(pair.get(), number_of(signature.substr(0, 32)).release(),
                 number_of(signature.substr(32)).release());
  std::array<uint8_t, 72> der{};
  uint8_t* end = der.data();
  i2d_ECDSA_SIG(pair.get(), &end);
  return {der.data(), end};
}

}  // namespace

std::optional<SignatureAlgorithm> algorithm_named(std::string_view name) {
  if (name == "HS256") return SignatureAlgorithm::hs256;
  if (name == "RS256") return SignatureAlgorithm::rs256;
  if (name == "ES256") return SignatureAlgorithm::es256;
  if (name == "EdDSA") return SignatureAlgorithm::eddsa;
  return std::nullopt;
}

bool SigningKey::has_signed(std::string_view message, std::string_view signature) const {
  const ErrorSweeper sweeper;
  if (algorithm == SignatureAlgorithm::hs256) return is_hmac_of(material, message, signature);
  const std::string proof =
      algorithm == SignatureAlgorithm::es256 ? ecdsa_in_der(signature) : std::string(signature);
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* digest = algorithm == SignatureAlgorithm::eddsa ? nullptr : EVP_sha256();
  return context &&
         EVP_DigestVerifyInit(context.get(), nullptr, digest, nullptr, public_key.get()) == 1 &&
         EVP_DigestVerify(context.get(), base::as_bytes(proof).data(), proof.size(),
                          base::as_bytes(message).data(), message.size()) == 1;
}

}  // namespace headgate::jwt
