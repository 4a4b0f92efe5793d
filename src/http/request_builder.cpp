#include "headgate/http/request_builder.hpp"

#include <algorithm>

#include "text.hpp"

namespace headgate::http {
namespace {

bool is_token(std::string_view text) {
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](char c) { return contains(token_bytes, c); });
}

}  // namespace

RequestBuilder& RequestBuilder::start(std::string_view method, std::string_view target) {
  parts_fit_ = is_token(method) && std::all_of(target.begin(), target.end(), is_visible);
  text_.assign(method).append(" ").append(target).append(" HTTP/1.1\r\n\r\n");
  return *this;
}

RequestBuilder& RequestBuilder::add_field(std::string_view name, std::string_view value) {
  parts_fit_ =
      parts_fit_ && is_token(name) && std::none_of(value.begin(), value.end(), is_line_end);
  if (!parts_fit_) return *this;
  text_.resize(text_.size() - 2);
  text_.append(name).append(": ").append(value).append("\r\n\r\n");
  return *this;
}

const RequestHead* RequestBuilder::finish() {
  const bool is_whole =
      parts_fit_ && scan_request(text_, head_) == Scan::complete && head_.size == text_.size();
  return is_whole ? &head_ : nullptr;
}

}  // namespace headgate::http
