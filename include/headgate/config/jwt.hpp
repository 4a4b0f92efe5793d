#pragma once

#include <cstdint>
#include <string>

// The section `jwt`: how tokens are found and verified.
namespace headgate::config {

/// An empty text was not given. At least one of the first three is.
struct Jwt {
  enum class From : uint8_t { bearer, cookie, header };
  std::string keys_file;  ///< JWKS or PEM.
  std::string keys_url;   ///< Of a JWKS, over https.
  std::string secret;     ///< For HS256.
  std::string ca_file;    ///< For `keys_url`, in place of the system's CAs.
  std::string issuer;
  std::string audience;
  From from = From::bearer;
  std::string from_name;  ///< Of the cookie, or of the header in lower case.
  bool operator==(const Jwt&) const = default;
};

}  // namespace headgate::config
