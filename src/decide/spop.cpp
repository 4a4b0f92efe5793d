#include "spop.hpp"

#include "headgate/base/bytes.hpp"

namespace headgate::decide::spop {
namespace {

enum class Type : uint8_t {
  null,
  boolean,
  int32,
  uint32,
  int64,
  uint64,
  ipv4,
  ipv6,
  string,
  binary
};

constexpr unsigned first_long_varint = 240;

}  // namespace

void Reader::fail() {
  has_failed_ = true;
  rest_ = {};
}

std::string_view Reader::take(uint64_t size) {
  if (size > rest_.size()) fail();
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

uint8_t Reader::byte() {
  const std::string_view taken = take(1);
  return taken.empty() ? 0 : taken[0];
}

uint32_t Reader::flags() {
  const std::string_view taken = take(4);
  return taken.empty() ? 0 : base::load_be32(&taken[0]);
}

uint64_t Reader::varint() {
  uint64_t number = byte();
  if (number < first_long_varint) return number;
  for (unsigned shift = 4; shift < 64; shift += 7) {
    const uint64_t next = byte();
    number += next << shift;
    if (next < 128) return number;
  }
  fail();
  return 0;
}

Value Reader::value() {
  const uint8_t first = byte();
  switch (static_cast<Type>(first & 15)) {
    case Type::null: return {};
    case Type::boolean: return {.number = first >> 4 & 1};
    case Type::int32:
    case Type::uint32:
    case Type::int64:
    case Type::uint64: return {.number = varint()};
    case Type::ipv4: return {.address = base::Address::v4(flags())};
    case Type::ipv6: {
      const std::string_view wire = take(16);
      if (wire.empty()) return {};
      return {.address = base::Address::v6(base::as_bytes(wire).data())};
    }
    case Type::string:
    case Type::binary: return {.text = text()};
  }
  fail();
  return {};
}

Writer::Writer(std::string& out, FrameType type, uint64_t stream, uint64_t frame)
    : out_(out), start_(out.size() + 4) {
  out_.append(4, '\0');
  byte(static_cast<uint8_t>(type));
  out_.append(3, '\0');
  byte(flag_fin);
  varint(stream);
  varint(frame);
}

Writer::~Writer() { base::store_be32(&out_[start_ - 4], size()); }

void Writer::varint(uint64_t number) {
  if (number >= first_long_varint) {
    byte(number | first_long_varint);
    for (number = (number - first_long_varint) >> 4; number >= 128; number = (number - 128) >> 7) {
      byte(number | 128);
    }
  }
  byte(number);
}

Writer& Writer::byte(uint8_t value) {
  out_ += static_cast<char>(value);
  return *this;
}

Writer& Writer::name(std::string_view text) {
  varint(text.size());
  out_ += text;
  return *this;
}

Writer& Writer::set_variable(std::string_view variable) {
  constexpr uint8_t set_var = 1;
  constexpr uint8_t arguments = 3;
  constexpr uint8_t transaction_scope = 2;
  return byte(set_var).byte(arguments).byte(transaction_scope).name(variable);
}

Writer& Writer::value(std::string_view text) {
  return byte(static_cast<uint8_t>(Type::string)).name(text);
}

Writer& Writer::value(uint32_t number) {
  byte(static_cast<uint8_t>(Type::uint32)).varint(number);
  return *this;
}

}  // namespace headgate::decide::spop
