#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "glob.hpp"
#include "headgate/base/address.hpp"
#include "headgate/config/config.hpp"
#include "headgate/http/fields.hpp"
#include "regex_set.hpp"

namespace headgate::policy {

/// A request as rules see it.
struct Subject {
  base::Address client;
  std::string_view host;  ///< In lower case.
  std::string_view path;  ///< Resolved.
  std::string_view ja4;
  const http::RequestHead* head = nullptr;
  RegexScanner* regexes = nullptr;
  uint16_t port = 0;
  mutable bool scanned = false;

  /// Scans the path on first use.
  [[nodiscard]] const RegexScanner& regexes_found() const {
    if (!scanned) regexes->scan(path);
    scanned = true;
    return *regexes;
  }
};

/// One `match` or `except` mapping.
class Clause {
 public:
  using Fields = uint8_t;
  enum Field : Fields {
    host = 1,
    path = 2,
    regex = 4,
    method = 8,
    header = 16,
    client = 32,
    port = 64
  };

  Clause(const config::Match& match, uint32_t regex_group);

  /// Those that the mapping has.
  [[nodiscard]] Fields fields() const { return fields_; }
  [[nodiscard]] bool holds(const Subject& subject, Fields to_check) const;

 private:
  struct Header {
    http::FieldName name;
    std::vector<Glob> values;
  };

  [[nodiscard]] bool headers_hold(const http::RequestHead& head) const;

  std::vector<std::string> methods_;
  std::vector<uint16_t> ports_;
  std::vector<Glob> hosts_;
  std::vector<Glob> paths_;
  std::vector<Header> headers_;
  base::PrefixSet clients_;
  uint32_t regex_group_;
  Fields fields_ = 0;
};

}  // namespace headgate::policy
