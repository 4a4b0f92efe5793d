#pragma once

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace headgate::redis {

using Words = std::vector<std::string>;

struct ServerReply {
  enum class Kind : uint8_t {
    nil,
    integer,
    text,
    array,
    error,  ///< Redis refused the command.
    lost,   ///< No answer came, so the command may or may not have run.
  };

  Kind kind = Kind::nil;
  int64_t integer = 0;
  std::string text;  ///< For `error` and `lost`, the reason.
  std::vector<ServerReply> items;

  static ServerReply lost(std::string reason) {
    return {.kind = Kind::lost, .text = std::move(reason)};
  }

  [[nodiscard]] bool failed() const { return kind == Kind::error || kind == Kind::lost; }
  [[nodiscard]] bool is_error(std::string_view code) const {
    return kind == Kind::error && text.starts_with(code);
  }
  /// The decimal number that the text starts with, or zero.
  [[nodiscard]] int64_t number() const { return std::strtoll(text.c_str(), nullptr, 10); }
  /// Nil where there is no such item, so that a reply of any shape can be taken apart.
  const ServerReply& operator[](size_t index) const {
    static const ServerReply none;
    return index < items.size() ? items[index] : none;
  }
};

/// Called once for each command.
using OnReply = std::function<void(ServerReply)>;

class Script {
 public:
  explicit Script(std::string source);
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::string& sha1() const { return sha1_; }

 private:
  std::string source_;
  std::string sha1_;
};

constexpr unsigned cluster_slots = 16384;

/// The cluster slot of a key: CRC-16/XMODEM of its hash tag, or of all of it if it has none.
uint16_t slot_of(std::string_view key);

struct Command {
  static constexpr std::chrono::seconds longest_block{1};

  Words words;
  uint16_t slot = 0;
  const Script* script = nullptr;  ///< Sent in full if Redis does not know its hash.
  bool blocks = false;  ///< For up to `longest_block`, so it goes by a connection of its own.

  /// NAME KEY ...
  static Command on_key(Words words);
  /// All keys must share a slot if Redis is a cluster.
  static Command run(const Script& script, Words keys, Words arguments);
};

}  // namespace headgate::redis
