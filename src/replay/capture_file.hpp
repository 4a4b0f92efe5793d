#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "headgate/base/time.hpp"
#include "input.hpp"

struct pcap;

namespace headgate::replay {

struct CapturedPacket {
  base::Duration time{};  ///< Since the Unix epoch.
  std::span<const uint8_t> bytes;
  uint32_t missing_bytes = 0;  ///< Cut off by the snapshot length.
};

/// A pcap or pcapng file, through libpcap.
class CaptureFile {
 public:
  /// Throws base::BadInput.
  explicit CaptureFile(Input input);
  CaptureFile(const CaptureFile&) = delete;
  CaptureFile& operator=(const CaptureFile&) = delete;

  [[nodiscard]] const Input& input() const { return input_; }

  /// libpcap's DLT_ number.
  [[nodiscard]] int link_type() const;

  /// None at the end, and where the file is damaged. The bytes last until the next call.
  std::optional<CapturedPacket> next();
  /// Why it ended early, if it did.
  [[nodiscard]] const std::string& damage() const { return damage_; }

 private:
  Input input_;
  std::unique_ptr<pcap, void (*)(pcap*)> handle_;
  std::string damage_;
};

}  // namespace headgate::replay
