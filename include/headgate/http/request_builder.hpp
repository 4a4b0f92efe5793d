#pragma once

#include <string>
#include <string_view>

#include "headgate/http/request.hpp"

namespace headgate::http {

/// Makes a RequestHead for a request that is known by its parts, as from a log or a command line.
/// Reusing one builder saves the allocation.
class RequestBuilder {
 public:
  /// Forgets the last request. `target` may be a whole URL.
  RequestBuilder& start(std::string_view method, std::string_view target);
  RequestBuilder& add_field(std::string_view name, std::string_view value);

  /// Null if the parts make no request, as when one holds a line end. The head lasts until the
  /// builder is changed or moved.
  const RequestHead* finish();

 private:
  std::string text_;
  RequestHead head_;
  bool parts_fit_ = false;
};

}  // namespace headgate::http
