#pragma once

#include <string_view>

#include "headgate/base/address.hpp"
#include "headgate/http/fields.hpp"
#include "headgate/http/request.hpp"

namespace headgate::http {

/// The header in which proxies name the client. "Forwarded" is read by RFC 7239, and any other as
/// a list of addresses, like X-Forwarded-For.
class ClientHeader {
 public:
  explicit ClientHeader(std::string_view name)
      : name_(name), is_forwarded_(name_.text() == "forwarded") {}

  /// The client behind `proxy`, which is trusted: the rightmost address in all lines that is not
  /// trusted, or the leftmost if all are. Ports and brackets are dropped. An entry that is no
  /// address ends the walk at the hop that reported it.
  [[nodiscard]] base::Address client(const RequestHead& head, base::Address proxy,
                                     const base::PrefixSet& trusted) const;

 private:
  [[nodiscard]] base::Address walk_lines(const RequestHead& head, base::Address proxy,
                                         const base::PrefixSet& trusted) const;

  FieldName name_;
  bool is_forwarded_;
};

}  // namespace headgate::http
