#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace headgate::base {

static_assert(std::endian::native == std::endian::little);

/// Reads a value at any alignment, in the machine's byte order.
template <class T>
inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
inline void store(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

inline uint16_t load_be16(const void* from) { return __builtin_bswap16(load<uint16_t>(from)); }
inline uint32_t load_be32(const void* from) { return __builtin_bswap32(load<uint32_t>(from)); }
inline uint64_t load_be64(const void* from) { return __builtin_bswap64(load<uint64_t>(from)); }
inline void store_be16(void* to, uint16_t value) { store(to, __builtin_bswap16(value)); }
inline void store_be32(void* to, uint32_t value) { store(to, __builtin_bswap32(value)); }
inline void store_be64(void* to, uint64_t value) { store(to, __builtin_bswap64(value)); }

inline std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline std::span<const uint8_t> as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace headgate::base
