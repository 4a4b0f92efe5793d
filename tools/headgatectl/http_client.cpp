#include "http_client.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::ctl {
namespace {

constexpr size_t max_headers = 256;

size_t take_header(char* data, size_t, size_t size, void* into) {
  auto& headers = static_cast<Response*>(into)->headers;
  std::string_view line(data, size);
  line = line.substr(0, line.find_first_of("\r\n"));
  const size_t colon = line.find(':');
  if (line.starts_with("HTTP/")) {
    headers.clear();  // Those of an interim response.
  } else if (colon != std::string_view::npos && headers.size() < max_headers) {
    headers.emplace(base::to_lower(line.substr(0, colon)), base::trim(line.substr(colon + 1)));
  }
  return size;
}

size_t discard_body(char*, size_t, size_t size, void*) { return size; }

/// What a limiter that drops or resets looks like, and a server that is restarting.
bool may_pass(CURLcode code) {
  constexpr std::array passing{CURLE_COULDNT_CONNECT,  CURLE_OPERATION_TIMEDOUT, CURLE_GOT_NOTHING,
                               CURLE_SEND_ERROR,       CURLE_RECV_ERROR,         CURLE_PARTIAL_FILE,
                               CURLE_SSL_CONNECT_ERROR};
  return std::ranges::find(passing, code) != passing.end();
}

}  // namespace

HttpClient::HttpClient(const std::string& url, const std::string& method,
                       const std::vector<std::string>& headers) {
  if (!curl_) throw base::Failure("libcurl could not start");
  if (method.empty() || method.find_first_of(" \r\n") != std::string::npos) {
    throw base::BadInput("-X: not a method; write one word, such as POST");
  }
  for (const std::string& line : headers) {
    if (line.find(':') == std::string::npos || line.find_first_of("\r\n") != std::string::npos) {
      throw base::BadInput("-H: not a header; write 'Name: value' on one line");
    }
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_DEFAULT_PROTOCOL, "http");
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "headgatectl/" HEADGATE_VERSION);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, method == "HEAD" ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard_body);
}

Response HttpClient::send(Seconds timeout) {
  Response response;
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &response);
  // To libcurl, zero means for ever.
  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS,
                   std::max(1L, static_cast<long>(timeout.count() * 1e3)));
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  if (code == CURLE_OK || response.status >= 200) return response;

  const std::string cause = curl_easy_strerror(code);
  if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL) {
    throw base::BadInput("URL: " + cause + "; write http://HOST/PATH or https://HOST/PATH");
  }
  if (!may_pass(code)) throw base::Failure("URL: " + cause + "; check it with curl");
  return {.error = cause};
}

}  // namespace headgate::ctl
