#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "headgate/base/doorbell.hpp"
#include "headgate/base/ring.hpp"
#include "headgate/base/table_memory.hpp"
#include "headgate/limit/store.hpp"

namespace headgate::limit {

/// How one exact call stands. It carries all that a refund needs, since it may come too late.
struct ExactReply {
  enum class Is : uint8_t { awaited, admitted, refused, failed };

  Name name{};
  uint64_t hash = 0;
  int64_t ready_ns = 0;  ///< When a refused request would pass, or a leaky bucket lets one go.
  int64_t stamp_us = 0;
  uint32_t serial = 0;
  uint32_t charged = 0;
  uint16_t quota = 0;
  Is is = Is::awaited;
};

/// One worker's requests that wait for the store. Each takes consecutive parts of a ring, one for
/// each exact rule, and is known by the serial number of the first. All have the same time-out, so
/// the ring is in the order of their deadlines.
struct ExactWaits {
  struct Part {
    ExactReply reply;
    bool in_use;
    bool collected;
    uint32_t first;
    // In the first part only.
    uint32_t size;
    uint32_t awaited;
    uint32_t cookie;
    int64_t deadline_ns;
  };

  ExactWaits(uint16_t index, size_t size)
      : calls(2 * size),
        replies(2 * size),
        parts(std::bit_ceil(size), base::Paging::on_use),
        worker(index) {}

  Part& at(uint32_t serial) { return parts[serial & (parts.size() - 1)]; }
  /// Null if the part's wait is over.
  Part* live(uint32_t serial) {
    Part& part = at(serial);
    return part.in_use && part.reply.serial == serial ? &part : nullptr;
  }
  /// Keys share these counts by hash.
  uint32_t& of_key(uint64_t hash) { return by_key[hash % by_key.size()]; }

  base::Ring<Call> calls;
  std::vector<Call> list;  ///< For the fleet's thread: popped from `calls`, and not yet handed on.
  base::Ring<ExactReply> replies;
  base::Doorbell* doorbell = nullptr;
  base::TableMemory<Part> parts;
  std::array<uint32_t, 1024> by_key{};
  uint32_t oldest = 0;  ///< No wait before it lacks an answer.
  uint32_t next = 0;
  uint32_t unwoken = 0;
  uint16_t worker;
};

}  // namespace headgate::limit
