#pragma once

#include <string_view>

#include "headgate/http/request.hpp"
#include "headgate/http/response.hpp"

// The scans that know every spelling. The vector forms leave all unusual heads to them.
namespace headgate::http {

[[gnu::noinline]] Scan scan_any_request(std::string_view bytes, RequestHead& head);
[[gnu::noinline]] Scan scan_any_response(std::string_view bytes, bool answers_head,
                                         ResponseHead& head);

/// Sets `path` and `path_is_normal` from the part of a target that follows any authority.
[[gnu::noinline]] void set_path(RequestHead& head, std::string_view rest);

}  // namespace headgate::http
