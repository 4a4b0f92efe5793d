#pragma once

#include <nettle/base64.h>
#include <nettle/hmac.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "headgate/base/bytes.hpp"

// Makes HS256 tokens with Nettle, which shares no code with the OpenSSL that verifies them.
namespace headgate::jwt::signing {

inline std::string base64url(std::string_view bytes) {
  std::string text(BASE64_ENCODE_LENGTH(bytes.size()) + BASE64_ENCODE_FINAL_LENGTH, '\0');
  base64_encode_ctx encoder{};
  base64url_encode_init(&encoder);
  size_t size =
      base64_encode_update(&encoder, text.data(), bytes.size(), base::as_bytes(bytes).data());
  size += base64_encode_final(&encoder, &text[size]);
  text.resize(size);
  return text.substr(0, text.find('='));
}

inline std::string token(std::string_view payload, std::string_view secret = "secret",
                         std::string_view header = R"({"alg":"HS256"})") {
  const std::string message = base64url(header) + '.' + base64url(payload);
  hmac_sha256_ctx hmac{};
  hmac_sha256_set_key(&hmac, secret.size(), base::as_bytes(secret).data());
  hmac_sha256_update(&hmac, message.size(), base::as_bytes(message).data());
  std::array<uint8_t, SHA256_DIGEST_SIZE> mac{};
  hmac_sha256_digest(&hmac, mac.size(), mac.data());
  return message + '.' + base64url(base::as_text(mac));
}

}  // namespace headgate::jwt::signing
