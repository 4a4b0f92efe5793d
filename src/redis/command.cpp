#include "command.hpp"

#include <nettle/sha1.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "headgate/base/bytes.hpp"
#include "headgate/base/sha256.hpp"

namespace headgate::redis {

Script::Script(std::string source) : source_(std::move(source)) {
  sha1_ctx context{};
  std::array<uint8_t, SHA1_DIGEST_SIZE> digest{};
  sha1_init(&context);
  sha1_update(&context, source_.size(), base::as_bytes(source_).data());
  sha1_digest(&context, digest.size(), digest.data());
  sha1_ = base::to_hex(digest);
}

uint16_t slot_of(std::string_view key) {
  if (const size_t open = key.find('{'); open != std::string_view::npos) {
    const size_t close = key.find('}', open);
    if (close != std::string_view::npos && close > open + 1) {
      key = key.substr(open + 1, close - open - 1);
    }
  }
  uint16_t crc = 0;
  for (const uint8_t byte : base::as_bytes(key)) {
    crc ^= byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0);
  }
  return crc % cluster_slots;
}

Command Command::on_key(Words words) {
  const uint16_t slot = slot_of(words.at(1));
  return {std::move(words), slot};
}

Command Command::run(const Script& script, Words keys, Words arguments) {
  Command command{.slot = slot_of(keys.at(0)), .script = &script};
  command.words.reserve(3 + keys.size() + arguments.size());
  command.words = {"EVALSHA", script.sha1(), std::to_string(keys.size())};
  std::ranges::move(keys, std::back_inserter(command.words));
  std::ranges::move(arguments, std::back_inserter(command.words));
  return command;
}

}  // namespace headgate::redis
