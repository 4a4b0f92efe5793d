#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headgate/base/address.hpp"

// The encoding of HAProxy's Stream Processing Offload Protocol (its doc/SPOE.txt, section 3).
namespace headgate::decide::spop {

enum class FrameType : uint8_t {
  fragment = 0,
  haproxy_hello = 1,
  haproxy_disconnect = 2,
  notify = 3,
  agent_hello = 101,
  agent_disconnect = 102,
  ack = 103,
};

constexpr uint32_t flag_fin = 1;

/// Section 3.5.
enum class Status : uint8_t {
  normal = 0,
  frame_too_big = 3,
  invalid_frame = 4,
  no_version = 5,
  no_frame_size = 6,
  no_capabilities = 7,
  unsupported_version = 8,
  bad_frame_size = 9,
  no_fragmentation = 10,
};

/// Typed data. At most one member is set, and none for NULL. A boolean is a number.
struct Value {
  std::optional<uint64_t> number;
  std::optional<base::Address> address;
  std::optional<std::string_view> text;
};

/// After a read past the end or of an unknown type it has failed, and gives only empty values.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }

  uint8_t byte();
  uint32_t flags();
  uint64_t varint();
  std::string_view text() { return take(varint()); }
  Value value();

 private:
  std::string_view take(uint64_t size);
  void fail();

  std::string_view rest_;
  bool has_failed_ = false;
};

/// Appends one frame, whose length it fills in when it is destroyed.
class Writer {
 public:
  Writer(std::string& out, FrameType type, uint64_t stream = 0, uint64_t frame = 0);
  ~Writer();
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  [[nodiscard]] size_t size() const { return out_.size() - start_; }

  Writer& byte(uint8_t value);
  /// A message's name, or the name in a key and value pair.
  Writer& name(std::string_view text);
  /// The start of an action that sets a variable of the transaction. Its value follows.
  Writer& set_variable(std::string_view variable);
  Writer& value(std::string_view text);
  Writer& value(uint32_t number);

 private:
  void varint(uint64_t number);

  std::string& out_;
  size_t start_;
};

}  // namespace headgate::decide::spop
