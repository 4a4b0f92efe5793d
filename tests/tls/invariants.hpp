#pragma once

#include <string_view>

#include "headgate/tls/client_hello.hpp"

namespace headgate::tls::checks {

/// For the seeded tests and the fuzzer: scans `stream` whole, and again as it would arrive, at each
/// size that the scan asks for. Returns the promise that was broken, or nothing.
inline std::string_view check_hello(std::string_view stream) {
  ClientHello whole;
  const Scan result = scan_client_hello(stream, whole);
  ClientHello hello;
  Scan grown = Scan::incomplete;
  while (grown == Scan::incomplete && hello.size <= stream.size()) {
    const size_t given = hello.size;
    grown = scan_client_hello(stream.substr(0, given), hello);
    if (grown == Scan::incomplete && hello.size <= given) return "it asks for more than it has";
    if (grown == Scan::complete && hello.size != given) return "it asks for no byte too many";
  }
  if ((grown == Scan::complete) != (result == Scan::complete)) return "cuts keep the result";
  if (result != Scan::complete) return {};
  const bool same = hello.size == whole.size && hello.ja4() == whole.ja4() &&
                    hello.server_name() == whole.server_name();
  return same ? "" : "cuts keep the hello";
}

}  // namespace headgate::tls::checks
