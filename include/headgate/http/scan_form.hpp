#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "headgate/http/request.hpp"
#include "headgate/http/response.hpp"

namespace headgate::http {

/// The instructions that a scan uses. All forms give the same results.
enum class ScanForm : uint8_t { portable, avx2, avx512 };

inline constexpr std::array scan_forms{ScanForm::portable, ScanForm::avx2, ScanForm::avx512};

std::string_view to_string(ScanForm form);
bool cpu_supports(ScanForm form);
ScanForm best_scan_form();  ///< The one used when none is named.

/// The CPU must support `form`.
Scan scan_request(ScanForm form, std::string_view bytes, RequestHead& head);
Scan scan_response(ScanForm form, std::string_view bytes, bool answers_head, ResponseHead& head);

}  // namespace headgate::http
