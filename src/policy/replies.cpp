#include "replies.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/hash.hpp"

namespace headgate::policy {
namespace {

// With this, the quota headers and the largest body, a reply stays within max_reply_bytes.
constexpr size_t max_setting_bytes = 512;

constexpr std::string_view default_body =
    R"({"error":"rate_limit_exceeded","message":"Too many requests. Please retry in {retry_after} seconds."})";

struct FixedReply {
  std::string_view status_line;
  std::string_view body;
};

FixedReply fixed_reply(Reply::Kind kind) {
  if (kind == Reply::Kind::missing_key) {
    return {"HTTP/1.1 401 Unauthorized\r\n",
            R"({"error":"missing_key","message":"This request needs a valid key."})"};
  }
  if (kind == Reply::Kind::head_too_large) {
    return {"HTTP/1.1 431 Request Header Fields Too Large\r\n",
            R"({"error":"head_too_large","message":"The request's head is too large."})"};
  }
  return {"HTTP/1.1 400 Bad Request\r\n",
          R"({"error":"bad_request","message":"The request is malformed or ambiguous."})"};
}

std::string_view reason_phrase(uint16_t status) {
  switch (status) {
    case 200: return "OK";
    case 400: return "Bad Request";
    case 401: return "Unauthorized";
    case 402: return "Payment Required";
    case 403: return "Forbidden";
    case 404: return "Not Found";
    case 429: return "Too Many Requests";
    case 500: return "Internal Server Error";
    case 502: return "Bad Gateway";
    case 503: return "Service Unavailable";
    case 504: return "Gateway Timeout";
    default: return "Rate Limited";
  }
}

}  // namespace

/// Counts all that it is given, and stores as much as fits.
class Replies::Writer {
 public:
  explicit Writer(std::span<char> out = {}) : out_(out) {}

  Writer& operator<<(std::string_view text) {
    if (size_ < out_.size()) text.copy(&out_[size_], out_.size() - size_);
    size_ += text.size();
    return *this;
  }

  Writer& operator<<(uint64_t number) {
    std::array<char, 20> digits{};
    return *this << std::string_view(digits.data(),
                                     std::to_chars(digits.begin(), digits.end(), number).ptr);
  }

  /// RFC 9110 §5.6.7.
  void date(uint32_t unix_seconds) {
    const std::chrono::sys_days day{std::chrono::days(unix_seconds / 86400)};
    const std::chrono::year_month_day date(day);
    const auto named = [](std::string_view names, size_t at) { return names.substr(at * 3, 3); };
    *this << named("SunMonTueWedThuFriSat", std::chrono::weekday(day).c_encoding()) << ", ";
    two_digits(unsigned{date.day()})
        << " " << named("JanFebMarAprMayJunJulAugSepOctNovDec", unsigned{date.month()} - 1) << " "
        << int{date.year()} << " ";
    two_digits(unix_seconds / 3600 % 24) << ":";
    two_digits(unix_seconds / 60 % 60) << ":";
    two_digits(unix_seconds % 60) << " GMT";
  }

  [[nodiscard]] size_t size() const { return size_; }

 private:
  Writer& two_digits(unsigned number) { return *this << number / 10 << number % 10; }

  std::span<char> out_;
  size_t size_ = 0;
};

Replies::Replies(const config::Config& config) : settings_(config.response) {
  const auto too_long = [](const std::string& text) { return text.size() > max_setting_bytes; };
  if (settings_.cors.size() > 255 || too_long(settings_.content_type) ||
      std::any_of(settings_.cors.begin(), settings_.cors.end(), too_long)) {
    throw base::BadInput(config.file + ": response: give at most 255 origins, and at most " +
                         std::to_string(max_setting_bytes) +
                         " bytes for each and for content_type");
  }
  status_line_ = "HTTP/1.1 " + std::to_string(settings_.status) + " " +
                 std::string(reason_phrase(settings_.status)) + "\r\n";
  constexpr std::string_view placeholder = "{retry_after}";
  std::string_view body = settings_.body ? *settings_.body : default_body;
  for (size_t at = 0; (at = body.find(placeholder)) != std::string_view::npos;) {
    body_parts_.emplace_back(body.substr(0, at));
    body.remove_prefix(at + placeholder.size());
  }
  body_parts_.emplace_back(body);
}

uint32_t Replies::add(const QuotaText& quota) {
  static const base::Hasher hasher(0);
  uint64_t hash = hasher.text(quota.rule, quota.described);
  for (const config::Rate& rate : quota.rates) {
    hash = hasher.words(rate.count, rate.monthly ? -1 : rate.period.count(), hash);
  }
  auto id = static_cast<uint32_t>(hash);
  while (id == Reply::no_quota || (quotas_.contains(id) && quotas_.at(id).quota != quota)) ++id;
  quotas_.try_emplace(id, Entry{quota, {quota, settings_.headers}});
  return id;
}

void Replies::finish(const Replies* earlier) {
  if (earlier != nullptr) {
    for (const auto& [id, entry] : earlier->quotas_) {
      if (entry.inherited || quotas_.contains(id)) continue;
      quotas_.emplace(id, Entry{entry.quota, {entry.quota, settings_.headers}, true});
    }
  }
  bool has_lists = false;
  by_id_ = decltype(by_id_)(quotas_.size());
  for (const auto& [id, entry] : quotas_) {
    by_id_.add(id, &entry);
    has_lists |= entry.quota.rates.size() > 1;
  }
  exposed_ = QuotaHeaders::names(settings_.headers, has_lists);
}

[[gnu::noinline]] uint8_t Replies::origin_of(const http::RequestHead& head) const {
  const std::string_view origin = http::find_field(head, origin_name_);
  uint8_t any = 0;
  for (size_t index = 0; index < settings_.cors.size(); ++index) {
    if (settings_.cors[index] == "*") {
      any = index + 1;
    } else if (base::equal_ignoring_case(settings_.cors[index], origin)) {
      return index + 1;
    }
  }
  return origin.empty() ? 0 : any;
}

size_t Replies::render(const Reply& reply, std::span<char> buffer) const {
  Writer out(buffer);
  const Entry* const* entry = by_id_.find(reply.quota);
  const bool limited = reply.kind == Reply::Kind::limited;
  const auto write_body = [&](Writer& to) {
    if (limited) return write_limited_body(to, reply.retry_after);
    to << fixed_reply(reply.kind).body;
  };

  if (limited) {
    out << status_line_ << "Content-Type: " << settings_.content_type
        << "\r\nRetry-After: " << reply.retry_after << "\r\n";
    if (entry != nullptr) {
      std::array<char, QuotaHeaders::max_bytes> lines;
      out << std::string_view(lines.data(), (*entry)->headers.write(reply, {}, lines.data()));
    }
    // No cache may keep a 429 (RFC 6585 §4), but it might keep another status.
    if (settings_.status != 429) out << "Cache-Control: no-store\r\n";
  } else {
    out << fixed_reply(reply.kind).status_line << "Content-Type: application/json\r\n";
  }
  if (reply.kind == Reply::Kind::missing_key) {
    // A 401 must name a scheme (RFC 9110 §15.5.2).
    const bool by_bearer = entry != nullptr && (*entry)->quota.by_token;
    out << "WWW-Authenticate: " << (by_bearer ? "Bearer" : "ApiKey") << "\r\n";
  }
  write_cors(out, reply);

  Writer body_size;
  write_body(body_size);
  out << "Content-Length: " << body_size.size() << "\r\nDate: ";
  out.date(reply.date);
  out << (reply.keep_alive ? "\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
  if (!reply.omit_body) write_body(out);
  return std::min(out.size(), buffer.size());
}

size_t Replies::render_quota(const Reply& reply, std::string_view response_head,
                             std::span<char, max_reply_bytes> buffer) const {
  const Entry* const* entry = by_id_.find(reply.quota);
  if (entry == nullptr) return 0;
  const size_t size = (*entry)->headers.write(reply, response_head, buffer.data()) - buffer.data();
  if (size == 0 || reply.origin == 0) return size;
  // This field is a list, so a line of the backend's own adds to it (RFC 9110 §5.3).
  Writer out(std::span<char>(buffer).subspan(size));
  out << "Access-Control-Expose-Headers: " << exposed_ << "\r\n";
  return size + out.size();
}

void Replies::write_cors(Writer& out, const Reply& reply) const {
  if (reply.origin == 0 || reply.origin > settings_.cors.size()) return;
  const std::string& origin = settings_.cors[reply.origin - 1];
  out << "Access-Control-Allow-Origin: " << origin << "\r\n";
  // Browsers refuse credentials together with "*".
  if (origin != "*") out << "Access-Control-Allow-Credentials: true\r\nVary: Origin\r\n";
  if (reply.kind != Reply::Kind::limited) return;
  out << "Access-Control-Expose-Headers: Retry-After" << (exposed_.empty() ? "" : ", ") << exposed_
      << "\r\n";
}

void Replies::write_limited_body(Writer& out, uint32_t retry_after) const {
  out << body_parts_.front();
  for (size_t part = 1; part < body_parts_.size(); ++part) out << retry_after << body_parts_[part];
}

}  // namespace headgate::policy
