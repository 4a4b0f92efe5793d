#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <vector>

#include "retry.hpp"

namespace headgate::ctl {

/// Sends one request again and again, on one connection while the server keeps it. It follows no
/// redirect and discards bodies.
class HttpClient {
 public:
  /// Throws base::BadInput for what is not an HTTP or HTTPS request.
  HttpClient(const std::string& url, const std::string& method,
             const std::vector<std::string>& headers);

  /// Throws base::Failure only for what no retry can mend, such as an unknown host.
  Response send(Seconds timeout);

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace headgate::ctl
