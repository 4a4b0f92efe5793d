#include <benchmark/benchmark.h>

#include <string>
#include <string_view>

#include "headgate/http/fields.hpp"
#include "headgate/http/scan_form.hpp"

namespace headgate::http {
namespace {

constexpr std::string_view api_request =
    "GET /api/v1/items?page=2&sort=name HTTP/1.1\r\n"
    "Host: api.example.test\r\n"
    "X-API-Key: 00000000\r\n"
    "User-Agent: client/1.0 (linux)\r\n"
    "Accept: application/json\r\n\r\n";

constexpr std::string_view browser_request =
    "GET /catalogue/garden/tools/index.html?from=newsletter HTTP/1.1\r\n"
    "Host: www.example.test\r\n"
    "Connection: keep-alive\r\n"
    "sec-ch-ua: \"Chromium\";v=\"124\", \"Not-A.Brand\";v=\"99\"\r\n"
    "sec-ch-ua-mobile: ?0\r\n"
    "sec-ch-ua-platform: \"Linux\"\r\n"
    "Upgrade-Insecure-Requests: 1\r\n"
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/124.0.0.0 Safari/537.36\r\n"
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8\r\n"
    "Sec-Fetch-Site: same-origin\r\n"
    "Sec-Fetch-Mode: navigate\r\n"
    "Sec-Fetch-Dest: document\r\n"
    "Referer: http://www.example.test/catalogue/\r\n"
    "Accept-Encoding: gzip, deflate, br\r\n"
    "Accept-Language: en-GB,en;q=0.9\r\n"
    "Cookie: session=0123456789abcdef0123456789abcdef; theme=dark\r\n\r\n";

constexpr std::string_view tiny_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

constexpr std::string_view nginx_response =
    "HTTP/1.1 200 OK\r\n"
    "Server: nginx/1.22.1\r\n"
    "Date: Tue, 14 Nov 2023 22:13:20 GMT\r\n"
    "Content-Type: application/json\r\n"
    "Content-Length: 2\r\n"
    "Connection: keep-alive\r\n\r\n{}";

void time_request(benchmark::State& state, ScanForm form, std::string_view text) {
  RequestHead head;
  for ([[maybe_unused]] auto _ : state) {
    if (scan_request(form, text, head) != Scan::complete) state.SkipWithError("not complete");
  }
}

void time_response(benchmark::State& state, ScanForm form, std::string_view text) {
  ResponseHead head;
  for ([[maybe_unused]] auto _ : state) {
    if (scan_response(form, text, false, head) != Scan::complete) {
      state.SkipWithError("not complete");
    }
  }
}

void time_field_lookup(benchmark::State& state, std::string_view text, const char* name) {
  const FieldName field(name);
  RequestHead head;
  scan_request(text, head);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(head);
    std::string_view value = find_field(head, field);
    benchmark::DoNotOptimize(value);
  }
}

[[maybe_unused]] const bool scans_registered = [] {
  using benchmark::RegisterBenchmark;
  for (const ScanForm form : scan_forms) {
    if (!cpu_supports(form)) continue;
    const auto name = [form](const char* stem) { return stem + std::string(to_string(form)); };
    RegisterBenchmark(name("scan/api_request/").c_str(), time_request, form, api_request);
    RegisterBenchmark(name("scan/browser_request/").c_str(), time_request, form, browser_request);
    RegisterBenchmark(name("scan/tiny_response/").c_str(), time_response, form, tiny_response);
    RegisterBenchmark(name("scan/nginx_response/").c_str(), time_response, form, nginx_response);
  }
  RegisterBenchmark("field/api_key", time_field_lookup, api_request, "x-api-key");
  RegisterBenchmark("field/browser_cookie", time_field_lookup, browser_request, "cookie");
  return true;
}();

}  // namespace
}  // namespace headgate::http
