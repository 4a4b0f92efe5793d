#include "headgate/http/credentials.hpp"

#include <nettle/base64.h>

#include <cassert>
#include <cstdint>

#include "text.hpp"

namespace headgate::http {
namespace {

template <size_t Size>
std::string_view after_scheme(std::string_view value, const char (&scheme)[Size]) {
  if (value.size() < Size || !starts_as(value, scheme) || !is_blank(value[Size - 1])) return {};
  return base::trim(value.substr(Size));
}

}  // namespace

std::string_view bearer_token(std::string_view authorization) {
  return after_scheme(authorization, "bearer");
}

// Node and Python skip what is not base64, and Node also takes the URL-safe alphabet. Such a
// spelling logs in as the same user, so it must give the same key.
std::string_view basic_user(std::string_view authorization, std::span<char> buffer) {
  assert(buffer.size() >= authorization.size());
  base64_decode_ctx decoder{};
  base64_decode_init(&decoder);
  size_t size = 0;
  for (char c : after_scheme(authorization, "basic")) {
    if (c == '=') continue;
    if (c == '-') c = '+';
    if (c == '_') c = '/';
    uint8_t byte = 0;
    if (base64_decode_single(&decoder, &byte, c) != 1) continue;
    if (byte == ':') return {buffer.data(), size};
    buffer[size++] = static_cast<char>(byte);
  }
  return {};
}

}  // namespace headgate::http
