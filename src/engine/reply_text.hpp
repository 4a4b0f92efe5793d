#pragma once

#include <array>
#include <string_view>

#include "headgate/net/checksum.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::engine {

/// The last reply rendered, with its checksum. In a flood nearly every reply is the last one again.
class ReplyText {
 public:
  std::string_view render(const policy::Decider& decider, const policy::Reply& reply) {
    if (size_ == 0 || !(reply == reply_) || generation_ != decider.generation()) {
      reply_ = reply;
      generation_ = decider.generation();
      size_ = decider.render_reply(reply, text_);
      sum_ = net::sum(reinterpret_cast<const uint8_t*>(text_.data()), size_);
    }
    return {text_.data(), size_};
  }

  /// Of a part of the text that render() gave last.
  [[nodiscard]] uint64_t sum(std::string_view part) const {
    return part.size() == size_ ? sum_ : net::sum(base::as_bytes(part).data(), part.size());
  }

 private:
  policy::Reply reply_;
  uint64_t generation_ = 0;
  uint64_t sum_ = 0;
  size_t size_ = 0;
  alignas(64) std::array<char, policy::max_reply_bytes> text_{};
};

}  // namespace headgate::engine
