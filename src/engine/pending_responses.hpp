#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "headgate/flow/record_pool.hpp"
#include "headgate/policy/decision.hpp"

namespace headgate::engine {

/// What is to be done with a request's response.
struct PendingResponse {
  uint8_t ahead;    ///< Responses that must end first.
  bool is_own : 1;  ///< The backend never got the request: `reply` is its whole response.
  bool adds_quota : 1;
  bool may_tunnel : 1;
  bool is_connect : 1;
  flow::Index ticket;
  policy::Reply reply;
};

/// A connection's, in the order of their requests. Ordinary requests have none.
class PendingResponses {
 public:
  static constexpr size_t capacity = 8;

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  std::span<PendingResponse> all() { return {items_.data(), size_}; }
  [[nodiscard]] std::span<const PendingResponse> all() const { return {items_.data(), size_}; }

  void push_back(const PendingResponse& item) { items_[size_++] = item; }
  void pop_back() { --size_; }
  void pop_front() {
    for (uint32_t i = 1; i < size_; ++i) items_[i - 1] = items_[i];
    --size_;
  }

  /// The first, if its turn has come.
  PendingResponse* due() { return size_ > 0 && items_[0].ahead == 0 ? items_.data() : nullptr; }

  /// No request is read after one that may open a tunnel, so it is the last.
  [[nodiscard]] bool awaits_tunnel() const { return size_ > 0 && items_[size_ - 1].may_tunnel; }
  [[nodiscard]] bool owes_reply() const {
    return std::ranges::any_of(all(), [](const PendingResponse& item) { return item.is_own; });
  }
  [[nodiscard]] bool inserts() const {
    return std::ranges::any_of(
        all(), [](const PendingResponse& item) { return item.is_own || item.adds_quota; });
  }

 private:
  uint32_t size_ = 0;
  std::array<PendingResponse, capacity> items_;
};

}  // namespace headgate::engine
