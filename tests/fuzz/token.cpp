#include "headgate/jwt/token.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "fuzz/promise.hpp"
#include "jwt/samples.hpp"
#include "jwt/signing.hpp"

namespace {

using namespace headgate;

std::vector<jwt::SigningKey> sample_keys() {
  std::vector<jwt::SigningKey> keys{{.material = "secret"}};
  for (const auto& sample : jwt::samples::signed_by_key_pair) {
    keys.push_back(jwt::parse_keys(sample.jwk).front());
  }
  return keys;
}

std::string_view signed_part(std::string_view token) { return token.substr(0, token.rfind('.')); }

bool was_signed(std::string_view token) {
  const auto is_same = [&](const auto& sample) {
    return signed_part(sample.token) == signed_part(token);
  };
  return signed_part(token) == signed_part(jwt::samples::signed_by_secret) ||
         std::ranges::any_of(jwt::samples::signed_by_key_pair, is_same);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::vector<jwt::SigningKey> keys = sample_keys();
  const std::string_view bytes = base::as_text({data, size});
  if (jwt::verify(bytes, keys, {}, 1000).fault == jwt::Fault::none && !was_signed(bytes)) {
    test::abort_if_broken("only what was signed verifies");
  }

  // With a good signature, the input reaches the code that reads claims.
  const jwt::Expectation expected{"i", "a", {"sub", "a.b"}};
  for (const std::string& token :
       {jwt::signing::token(bytes),
        jwt::signing::token(R"({"iss":"i","aud":"a"})", "secret", bytes)}) {
    const jwt::Verification result = jwt::verify(token, keys, expected, 1000);
    const bool is_valid = result.fault == jwt::Fault::none;
    if (result.claims.size() != (is_valid ? 2 : 0) || (is_valid && result.expires <= 1000)) {
      test::abort_if_broken("only a token in its time gives claims");
    }
  }
  return 0;
}
