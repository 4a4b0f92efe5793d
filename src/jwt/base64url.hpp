#pragma once

#include <nettle/base64.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headgate::jwt {

/// Padding is optional (RFC 7515 §2).
inline std::optional<std::string> from_base64url(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  base64_decode_ctx decoder{};
  base64url_decode_init(&decoder);
  size_t size = 0;
  if (base64_decode_update(&decoder, &size, reinterpret_cast<uint8_t*>(bytes.data()), text.size(),
                           text.data()) == 0) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace headgate::jwt
