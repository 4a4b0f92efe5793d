#include <cstddef>
#include <cstdint>

#include "fuzz/decide_session.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  test::fuzz_session(decide::Protocol::module, base::as_text({data, size}));
  return 0;
}
