#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace headgate::tls {

/// What rules can ask of a ClientHello. It holds copies, since a hello may span records.
struct ClientHello {
  /// When complete: bytes of the stream up to the hello's last one.
  /// When incomplete: the least size at which another scan can find the hello whole, or its length.
  uint32_t size = 0;
  std::array<char, 36> ja4_text{};
  std::array<char, 255> name_text{};
  uint8_t name_size = 0;

  [[nodiscard]] std::string_view ja4() const { return {ja4_text.data(), ja4_text.size()}; }
  /// As sent: any letter case, and any bytes. Empty if there is none.
  [[nodiscard]] std::string_view server_name() const { return {name_text.data(), name_size}; }
};

enum class Scan : uint8_t { complete, incomplete, not_tls };

/// Reads the hello at the start of a client's stream of records. Does not allocate.
Scan scan_client_hello(std::string_view stream, ClientHello& hello);

}  // namespace headgate::tls
