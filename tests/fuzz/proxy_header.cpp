#include <cstddef>
#include <cstdint>

#include "fuzz/promise.hpp"
#include "headgate/base/bytes.hpp"
#include "http/invariants.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  const std::string_view bytes = base::as_text({data, size});
  test::abort_if_broken(http::checks::check_proxy_header(bytes));
  return 0;
}
