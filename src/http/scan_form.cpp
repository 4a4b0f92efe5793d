#include "headgate/http/scan_form.hpp"

#include "portable_scan.hpp"

#ifdef __x86_64__
#include "vector_scan.hpp"
#endif

namespace headgate::http {
namespace {

#ifdef __x86_64__

template <class Vector>
Scan scan_request_by(std::string_view bytes, RequestHead& head) {
  if (scan_ordinary_request<Vector>(bytes, head)) [[likely]]
    return Scan::complete;
  return scan_any_request(bytes, head);
}

// Flattening compiles all that these call for their target.
[[HEADGATE_AVX2, gnu::flatten]] Scan request_avx2(std::string_view bytes, RequestHead& head) {
  return scan_request_by<Avx2>(bytes, head);
}

[[HEADGATE_AVX512, gnu::flatten]] Scan request_avx512(std::string_view bytes, RequestHead& head) {
  return scan_request_by<Avx512>(bytes, head);
}

// It serves the AVX-512 form too, since the part of a response that is read is short.
[[HEADGATE_AVX2, gnu::flatten]] Scan response_avx2(std::string_view bytes, bool answers_head,
                                                   ResponseHead& head) {
  if (scan_ordinary_response<Avx2>(bytes, answers_head, head)) [[likely]]
    return Scan::complete;
  return scan_any_response(bytes, answers_head, head);
}

#endif

// Until it is initialised it is zero, the portable form, so any static constructor may scan.
const ScanForm chosen_form = best_scan_form();

}  // namespace

std::string_view to_string(ScanForm form) {
  if (form == ScanForm::avx512) return "avx512";
  return form == ScanForm::avx2 ? "avx2" : "portable";
}

bool cpu_supports(ScanForm form) {
#ifdef __x86_64__
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
  if (form == ScanForm::avx2) return has_avx2;
  if (form == ScanForm::avx512) return has_avx2 && __builtin_cpu_supports("avx512bw");
#endif
  return form == ScanForm::portable;
}

ScanForm best_scan_form() {
#ifdef __x86_64__
  // VBMI2 came with Ice Lake and Zen 4. Earlier cores slow their clock for 512-bit vectors.
  if (cpu_supports(ScanForm::avx512) && __builtin_cpu_supports("avx512vbmi2")) {
    return ScanForm::avx512;
  }
#endif
  return cpu_supports(ScanForm::avx2) ? ScanForm::avx2 : ScanForm::portable;
}

Scan scan_request([[maybe_unused]] ScanForm form, std::string_view bytes, RequestHead& head) {
#ifdef __x86_64__
  if (form == ScanForm::avx512) return request_avx512(bytes, head);
  if (form == ScanForm::avx2) return request_avx2(bytes, head);
#endif
  return scan_any_request(bytes, head);
}

Scan scan_response([[maybe_unused]] ScanForm form, std::string_view bytes, bool answers_head,
                   ResponseHead& head) {
#ifdef __x86_64__
  if (form != ScanForm::portable) return response_avx2(bytes, answers_head, head);
#endif
  return scan_any_response(bytes, answers_head, head);
}

Scan scan_request(std::string_view bytes, RequestHead& head) {
  return scan_request(chosen_form, bytes, head);
}

Scan scan_response(std::string_view bytes, bool answers_head, ResponseHead& head) {
  return scan_response(chosen_form, bytes, answers_head, head);
}

}  // namespace headgate::http
