#pragma once

#include <cstdint>

// Sequence numbers wrap, so they are compared by their distance (RFC 9293 §3.4).
namespace headgate::flow {

constexpr bool before(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }
constexpr bool after(uint32_t a, uint32_t b) { return before(b, a); }
constexpr uint32_t earlier(uint32_t a, uint32_t b) { return before(a, b) ? a : b; }
constexpr uint32_t later(uint32_t a, uint32_t b) { return before(a, b) ? b : a; }

/// Whether first <= seq <= last.
constexpr bool within(uint32_t seq, uint32_t first, uint32_t last) {
  return seq - first <= last - first;
}

}  // namespace headgate::flow
