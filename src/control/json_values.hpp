#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <string>

#include "headgate/base/time.hpp"
#include "headgate/control/protocol.hpp"
#include "headgate/policy/decision.hpp"

namespace headgate::control {

inline double in_seconds(base::Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline int64_t seconds_rounded_up(base::Duration duration) {
  return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json block_json(policy::Block block) {
  if (block == policy::Block::none) return nullptr;
  return block == policy::Block::denied ? "denied" : "banned";
}

}  // namespace headgate::control
