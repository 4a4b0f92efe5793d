#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "capture_file.hpp"
#include "headgate/base/hash.hpp"

namespace headgate::replay {

/// Turns the packets of a capture into the Ethernet frames that the engine reads.
class LinkLayer {
 public:
  enum class Result : uint8_t { frame, too_short, duplicate };

  /// Throws base::BadInput for a link type that it does not know.
  LinkLayer(int link_type, const std::string& input_name);

  Result to_ethernet(const CapturedPacket& packet, std::vector<uint8_t>& frame);

 private:
  enum class Kind : uint8_t { ethernet, raw_ip, loopback, cooked, cooked_v2 };

  struct Sighting {
    uint64_t packet = 0;
    uint64_t place = 0;
    base::Duration time{};
  };

  Result from_cooked(const CapturedPacket& packet, std::vector<uint8_t>& frame);
  bool was_seen_elsewhere(const Sighting& sighting);

  Kind kind_;
  base::Hasher hasher_{0};
  std::vector<Sighting> recent_;
};

}  // namespace headgate::replay
