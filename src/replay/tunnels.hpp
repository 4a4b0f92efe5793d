#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace headgate::replay {

/// Takes the tunnels off a capture's frames, whoever sent them, and tallies what stays closed.
class Tunnels {
 public:
  void unwrap(std::vector<uint8_t>& frame);

  /// Names what could not be read, if there was any.
  [[nodiscard]] std::optional<std::string> note() const;

 private:
  std::map<std::string, uint64_t> unread_;  // Packets, by what they are.
};

}  // namespace headgate::replay
