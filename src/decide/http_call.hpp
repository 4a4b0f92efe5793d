#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker.hpp"

namespace headgate::decide {

/// What a request to `decide.http` says about another.
struct HttpCall {
  DescribedRequest call;
  uint16_t error_status = 0;  ///< If it describes no request.
  std::string_view error;     ///< A constant sentence that needs no escaping in JSON.
};

/// `text` receives the head that the call points to.
HttpCall read_http_call(const http::RequestHead& head, std::string& text);

/// The status that `/check?refuse=` asks for, or zero. `bytes` need only hold the request line.
uint16_t wanted_refusal_status(std::string_view bytes);

}  // namespace headgate::decide
