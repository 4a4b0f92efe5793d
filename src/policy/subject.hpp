#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/http/request.hpp"
#include "headgate/http/route.hpp"
#include "headgate/jwt/token_cache.hpp"
#include "headgate/policy/decision.hpp"
#include "regex_set.hpp"

namespace headgate::policy {

/// Backends differ in which value they use of a name that is sent twice. A variant is one such way
/// to read a request. Zero takes the first value of each name.
using KeyVariant = uint8_t;

/// The token that a request presents.
struct TokenId {
  uint64_t hash = 0;       ///< Zero: there is none.
  KeyVariant choices = 0;  ///< The bits of a variant that could give another.
};

/// One thread's room for what is worked out about a request, most of it only when a rule asks.
class SubjectScratch {
 public:
  enum class Buffer : uint8_t { host, path, other_path, value, routes };

  explicit SubjectScratch(const RegexSet& set);

  /// Forgets the last request. Only a line of a log is long enough to make this allocate.
  void start(size_t head_bytes) {
    ++turn_;
    if (head_bytes > buffer_bytes_) [[unlikely]]
      size_buffers(head_bytes);
  }
  /// Differs for each request, and is never zero.
  [[nodiscard]] uint64_t turn() const { return turn_; }
  /// Each holds a head.
  std::span<char> buffer(Buffer which) {
    return {&buffers_[static_cast<size_t>(which) * buffer_bytes_], buffer_bytes_};
  }
  const http::RoutePaths& routes(const http::RequestHead& head);

  /// Spares hashing the request's token again.
  void note_token(TokenId id) {
    token_ = id;
    token_turn_ = turn_;
  }
  [[nodiscard]] const TokenId* noted_token() const {
    return token_turn_ == turn_ ? &token_ : nullptr;
  }

  jwt::TokenCache* tokens = nullptr;  ///< Set it before any claim is read.
  RegexScanner regexes;
  RegexScanner other_path_regexes;

 private:
  void size_buffers(size_t bytes);

  uint64_t turn_ = 0;
  std::unique_ptr<char[]> buffers_;  // Only the pages that long heads reach are ever touched.
  size_t buffer_bytes_ = 0;
  uint64_t token_turn_ = 0;
  TokenId token_;
  uint64_t routes_turn_ = 0;
  http::RoutePaths routes_;
};

/// A request as rules see it. A RequestMatcher makes it.
struct Subject {
  base::Address client;
  std::string_view host;  ///< In lower case.
  std::string_view path;  ///< Resolved. Empty for anything but a request.
  std::string_view ja4;
  const http::RequestHead* head = nullptr;
  /// The same request with the path that %2F or %2E gives it in other backends, if that differs.
  const Subject* other_reading = nullptr;
  SubjectScratch* scratch = nullptr;
  RegexScanner* path_regexes = nullptr;
  uint16_t port = 0;
  Request::Kind kind = Request::Kind::http;
  bool behind_proxy = false;

  /// For one decoded value at a time.
  [[nodiscard]] std::span<char> value_buffer() const {
    return scratch->buffer(SubjectScratch::Buffer::value);
  }
  [[nodiscard]] const http::RoutePaths& routes() const { return scratch->routes(*head); }
  /// `input` is that of the path's regular expressions, which are searched for on first use.
  [[nodiscard]] const RegexScanner& scanned_path(uint32_t input) const {
    if (path_regexes->begin(input, scratch->turn())) path_regexes->scan(input, path);
    return *path_regexes;
  }
};

}  // namespace headgate::policy
