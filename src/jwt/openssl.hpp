#pragma once

#include <openssl/bn.h>
#include <openssl/err.h>

#include <memory>
#include <string_view>

#include "headgate/base/bytes.hpp"

namespace headgate::jwt {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// From big-endian bytes.
inline Owned<BIGNUM> number_of(std::string_view bytes) {
  return {BN_bin2bn(base::as_bytes(bytes).data(), static_cast<int>(bytes.size()), nullptr),
          BN_free};
}

/// OpenSSL keeps errors for each thread, where they would be blamed on a later TLS call.
struct ErrorSweeper {
  ~ErrorSweeper() { ERR_clear_error(); }
};

}  // namespace headgate::jwt
