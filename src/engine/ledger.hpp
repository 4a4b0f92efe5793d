#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "headgate/policy/decision.hpp"

namespace headgate::engine {

/// Something to be done when a request's turn comes in the response stream.
struct Errand {
  uint8_t ahead;       ///< Responses that must end first.
  bool swallowed : 1;  ///< The backend never got the request: `reply` is its whole response.
  bool adds_quota : 1;
  bool has_ticket : 1;
  bool may_tunnel : 1;
  bool is_connect : 1;
  policy::Reply reply;
  policy::Ticket ticket;
};

/// A connection's errands, in the order of their requests. Ordinary requests have none.
class Ledger {
 public:
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] bool full() const { return size_ == errands_.size(); }

  void clear() { size_ = 0; }

  Errand& add(uint8_t ahead) {
    Errand& errand = errands_[size_++];
    errand.ahead = ahead;
    errand.swallowed = errand.adds_quota = errand.has_ticket = false;
    errand.may_tunnel = errand.is_connect = false;
    return errand;
  }

  /// The first errand, if its turn has come.
  [[nodiscard]] const Errand* due() const {
    return size_ > 0 && errands_[0].ahead == 0 ? errands_.data() : nullptr;
  }

  void pop() {
    std::copy(errands_.begin() + 1, errands_.begin() + size_, errands_.begin());
    --size_;
  }

  /// Drops the errand, if any, of the last request that was let through, behind `ahead` others.
  void withdraw(uint8_t ahead) {
    if (size_ > 0 && !errands_[size_ - 1].swallowed && errands_[size_ - 1].ahead == ahead) --size_;
  }

  void on_response_end() {
    for (size_t i = 0; i < size_; ++i) errands_[i].ahead -= errands_[i].ahead > 0 ? 1 : 0;
  }

  /// No request is read after one that may open a tunnel, so it is the last.
  [[nodiscard]] bool awaits_tunnel() const { return size_ > 0 && errands_[size_ - 1].may_tunnel; }

  [[nodiscard]] bool inserts() const {
    return std::any_of(errands_.begin(), errands_.begin() + size_,
                       [](const Errand& errand) { return errand.swallowed || errand.adds_quota; });
  }

  [[nodiscard]] bool owes_reply() const {
    return std::any_of(errands_.begin(), errands_.begin() + size_,
                       [](const Errand& errand) { return errand.swallowed; });
  }

 private:
  uint32_t size_;
  std::array<Errand, 8> errands_;
};

}  // namespace headgate::engine
