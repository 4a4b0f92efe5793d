#include "fetch.hpp"

#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "headgate/base/ascii.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/base/error.hpp"
#include "headgate/jwt/keys.hpp"

namespace headgate::jwt {
namespace {

size_t append_to_text(char* data, size_t /*one*/, size_t size, void* context) {
  auto& text = *static_cast<std::string*>(context);
  text.append(data, size);
  return text.size() > max_key_file_bytes ? 0 : size;
}

int is_stopped(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

}  // namespace

std::string read_key_file(const std::string& path) {
  const base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text;
  std::array<char, 16 << 10> block{};
  while (text.size() <= max_key_file_bytes) {
    const ssize_t size = file.get() < 0 ? -1 : read(file.get(), block.data(), block.size());
    if (size < 0) throw base::BadInput(std::generic_category().message(errno));
    if (size == 0) break;
    text.append(block.data(), size);
  }
  return text;
}

std::string download_keys(const std::string& url, const std::string& ca_file,
                          std::stop_token stop) {
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  if (!handle) throw base::BadInput("libcurl could not start");
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  std::string text;
  std::array<char, CURL_ERROR_SIZE> detail{};
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "https");
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 3L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_TIMEOUT_MS, 5000L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "headgate/" HEADGATE_VERSION);
  set(CURLOPT_ERRORBUFFER, detail.data());
  set(CURLOPT_WRITEFUNCTION, append_to_text);
  set(CURLOPT_WRITEDATA, &text);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, is_stopped);
  set(CURLOPT_XFERINFODATA, &stop);
  if (const char* cas = ca_file.empty() ? std::getenv("SSL_CERT_FILE") : ca_file.c_str()) {
    set(CURLOPT_CAINFO, cas);
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  const CURLcode result = curl_easy_perform(handle.get());
  if (result != CURLE_OK && text.size() <= max_key_file_bytes) {
    throw base::BadInput(
        base::printable(detail[0] != 0 ? detail.data() : curl_easy_strerror(result)));
  }
  return text;
}

}  // namespace headgate::jwt
