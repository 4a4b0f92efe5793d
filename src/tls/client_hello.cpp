#include "headgate/tls/client_hello.hpp"

#include <span>

#include "headgate/base/bytes.hpp"
#include "ja4.hpp"
#include "reader.hpp"

namespace headgate::tls {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr uint8_t alert_record = 21;
constexpr uint8_t client_hello_message = 1;
constexpr size_t message_header_bytes = 4;
constexpr size_t max_record_bytes = 1 << 14;  // RFC 8446 §5.1
// Version, random, and the four vectors at their longest (RFC 8446 §4.1.2).
constexpr size_t max_hello_bytes = 2 + 32 + (1 + 32) + (2 + 65'534) + (1 + 255) + (2 + 65'535);
// Servers may put up with a few empty records and warnings, so those must not hide a hello.
constexpr unsigned max_idle_records = 64;

struct Extent {
  Scan scan;
  size_t size;  ///< As ClientHello::size.
};

/// Where in `stream` the first `wanted` bytes of handshake data end.
Extent find_handshake_bytes(Bytes stream, size_t wanted) {
  unsigned idle_records = 0;
  for (size_t at = 0;;) {
    if (stream.size() < at + record_header_bytes) {
      return {Scan::incomplete, at + record_header_bytes + wanted};
    }
    const uint8_t type = stream[at];
    const size_t length = base::load_be16(&stream[at + 3]);
    const size_t data = type == handshake_record ? length : 0;
    if ((type != handshake_record && type != alert_record) || stream[at + 1] != 3 ||
        length > max_record_bytes || (data == 0 && ++idle_records > max_idle_records)) {
      return {Scan::not_tls, 0};
    }
    at += record_header_bytes;
    if (data >= wanted) {
      return {stream.size() >= at + wanted ? Scan::complete : Scan::incomplete, at + wanted};
    }
    at += length;
    wanted -= data;
  }
}

/// RFC 6066 §3. Servers read only the first name.
void read_server_name(HandshakeReader extension, ClientHello& hello) {
  HandshakeReader names = extension.vector16();
  if (names.u8() != 0) return;
  HandshakeReader name = names.vector16();
  if (name.left() > hello.name_text.size()) return;
  while (name.left() > 0) hello.name_text[hello.name_size++] = static_cast<char>(name.u8());
}

Scan read_hello(HandshakeReader message, ClientHello& hello) {
  Offer offer;
  offer.version = message.u16();
  message.take(32);   // Random.
  message.vector8();  // Session.
  offer.ciphers = message.vector16();
  message.vector8();  // Compression methods.
  if (message.left() > 0) offer.extensions = message.vector16();

  HandshakeReader extensions = offer.extensions;
  while (extensions.left() > 0) {
    const uint16_t type = extensions.u16();
    const HandshakeReader body = extensions.vector16();
    if (type == server_name_extension && hello.name_size == 0) read_server_name(body, hello);
  }
  if (message.overran() || extensions.overran()) return Scan::not_tls;
  hello.ja4_text = ja4_of(offer);
  return Scan::complete;
}

Scan scan_records(Bytes stream, ClientHello& hello) {
  Extent extent = find_handshake_bytes(stream, message_header_bytes);
  hello.size = extent.size;
  if (extent.scan != Scan::complete) return extent.scan;

  HandshakeReader message(stream.data(), 0, message_header_bytes + max_hello_bytes);
  if (message.u8() != client_hello_message) return Scan::not_tls;
  const size_t high = message.u8();
  const size_t length = high << 16 | message.u16();
  if (length > max_hello_bytes) return Scan::not_tls;

  extent = find_handshake_bytes(stream, message_header_bytes + length);
  hello.size = extent.size;
  return extent.scan == Scan::complete ? read_hello(message.take(length), hello) : extent.scan;
}

/// A TLS hello in the format of SSL 2 (RFC 5246 §E.2), which servers may still accept.
Scan scan_ssl2_format(Bytes stream, ClientHello& hello) {
  hello.size = record_header_bytes;
  if (stream.size() < hello.size) return Scan::incomplete;
  if (stream[2] != client_hello_message || stream[3] != 3) return Scan::not_tls;
  const size_t length = base::load_be16(stream.data()) & 0x7fff;
  if (length < 9) return Scan::not_tls;
  hello.size = 2 + length;
  if (stream.size() < hello.size) return Scan::incomplete;

  HandshakeReader message(&stream[3], length - 1, length - 1);
  Offer offer{.version = message.u16(), .is_ssl2_format = true};
  const size_t cipher_bytes = message.u16();
  message.take(4);  // The lengths of session and challenge.
  offer.ciphers = message.take(cipher_bytes);
  if (message.overran()) return Scan::not_tls;
  hello.ja4_text = ja4_of(offer);
  return Scan::complete;
}

}  // namespace

Scan scan_client_hello(std::string_view stream, ClientHello& hello) {
  const Bytes wire = base::as_bytes(stream);
  hello.name_size = 0;
  hello.size = 1;
  if (wire.empty()) return Scan::incomplete;
  if (wire[0] == handshake_record || wire[0] == alert_record) return scan_records(wire, hello);
  return wire[0] >= 0x80 ? scan_ssl2_format(wire, hello) : Scan::not_tls;
}

}  // namespace headgate::tls
