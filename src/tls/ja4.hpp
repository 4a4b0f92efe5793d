#pragma once

#include <array>
#include <cstdint>

#include "reader.hpp"

namespace headgate::tls {

constexpr uint16_t server_name_extension = 0;

/// What a hello offers. The extensions are known to be well framed.
struct Offer {
  uint16_t version = 0;
  HandshakeReader ciphers;
  bool is_ssl2_format = false;  ///< Its ciphers take three bytes each.
  HandshakeReader extensions;
};

/// The JA4 fingerprint of TLS over TCP, after FoxIO's specification:
/// https://github.com/FoxIO-LLC/ja4/blob/main/technical_details/JA4.md
std::array<char, 36> ja4_of(const Offer& offer);

}  // namespace headgate::tls
