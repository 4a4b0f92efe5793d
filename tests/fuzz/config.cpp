#include <cstddef>
#include <cstdint>

#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/check.hpp"
#include "headgate/config/load.hpp"

// Any input either loads or is refused with BadInput. Another exception ends the run.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  try {
    const config::Config loaded = config::load_text(base::as_text({data, size}));
    config::describe(loaded);
    config::warnings(loaded);
  } catch (const base::BadInput&) {
    return 0;
  }
  return 0;
}
