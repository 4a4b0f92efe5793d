#include <cstddef>
#include <cstdint>

#include "fuzz/promise.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"
#include "headgate/jwt/keys.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  try {
    for (const jwt::SigningKey& key : jwt::parse_keys(base::as_text({data, size}))) {
      if (key.has_signed("message", "no signature")) test::abort_if_broken("a key checks");
    }
  } catch (const base::BadInput&) {
    return 0;
  }
  return 0;
}
