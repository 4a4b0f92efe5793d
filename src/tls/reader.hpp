#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "headgate/base/bytes.hpp"

namespace headgate::tls {

constexpr size_t record_header_bytes = 5;
constexpr uint8_t handshake_record = 22;

/// Reads a stretch of a handshake message in place, stepping over the record headers within it.
/// The records that hold the stretch must be known to be there. Past its end it reads zeros.
class HandshakeReader {
 public:
  HandshakeReader() = default;
  /// `in_record` bytes at `at` come before the next record header.
  HandshakeReader(const uint8_t* at, size_t in_record, size_t size)
      : at_(at), in_record_(in_record), left_(size) {}

  [[nodiscard]] size_t left() const { return left_; }
  [[nodiscard]] bool overran() const { return overran_; }

  uint8_t u8() {
    if (!claim(1)) return 0;
    find_data();
    --in_record_;
    return *at_++;
  }

  uint16_t u16() {
    const unsigned high = u8();
    return high << 8 | u8();
  }

  /// The next `size` bytes as a stretch of their own; empty if there are fewer.
  HandshakeReader take(size_t size) {
    if (!claim(size)) return {};
    const HandshakeReader part(at_, in_record_, size);
    while (size > 0) {
      find_data();
      const size_t step = std::min(size, in_record_);
      at_ += step;
      in_record_ -= step;
      size -= step;
    }
    return part;
  }

  /// Vectors that start with their length (RFC 8446 §3.4).
  HandshakeReader vector8() { return take(u8()); }
  HandshakeReader vector16() { return take(u16()); }

 private:
  bool claim(size_t size) {
    const bool fits = size <= left_;
    overran_ |= !fits;
    left_ = fits ? left_ - size : 0;
    return fits;
  }

  void find_data() {
    while (in_record_ == 0) {
      const size_t length = base::load_be16(at_ + 3);
      const bool is_handshake = at_[0] == handshake_record;
      at_ += record_header_bytes + (is_handshake ? 0 : length);
      in_record_ = is_handshake ? length : 0;
    }
  }

  const uint8_t* at_ = nullptr;
  size_t in_record_ = 0;
  size_t left_ = 0;
  bool overran_ = false;
};

}  // namespace headgate::tls
