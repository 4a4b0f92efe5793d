#pragma once

#include <array>
#include <string_view>

#include "headgate/config/config.hpp"

namespace headgate::config {

template <class... Text>
constexpr auto word_list(Text... text) {
  return std::array{std::string_view(text)...};
}

/// Each enum's words, in the order of its values.
template <class Enum>
constexpr auto spellings = nullptr;

template <>
inline constexpr auto spellings<Port::Kind> = word_list("af_xdp", "af_packet", "pci", "vdev");
template <>
inline constexpr auto spellings<Ports::OnExit> = word_list("bypass", "block");
template <>
inline constexpr auto spellings<Tables::OnFull> = word_list("pass", "drop");
template <>
inline constexpr auto spellings<Inspect::Opaque> = word_list("pass", "reset");
template <>
inline constexpr auto spellings<OnFailure> = word_list("local", "allow", "refuse");
template <>
inline constexpr auto spellings<Plans::CountUnknownBy> = word_list("ip", "key");
template <>
inline constexpr auto spellings<Response::Dialect> =
    word_list("ratelimit", "x-ratelimit", "draft-10", "draft-12");
template <>
inline constexpr auto spellings<KeyPart::Kind> =
    word_list("ip", "header", "bearer", "cookie", "query", "host", "path", "method", "ja4", "all",
              "basic_user", "jwt");
template <>
inline constexpr auto spellings<Count> = word_list("requests", "connections", "open_connections",
                                                   "handshakes", "packets", "bytes", "in_flight");
template <>
inline constexpr auto spellings<Action> = word_list("reply", "drop", "reset");
template <>
inline constexpr auto spellings<MissingKey> = word_list("ip", "skip", "refuse");
template <>
inline constexpr auto spellings<Algorithm> =
    word_list("token_bucket", "leaky_bucket", "fixed_window", "sliding_log", "sliding_window");
template <>
inline constexpr auto spellings<Scope> = word_list("local", "global", "exact");

}  // namespace headgate::config
