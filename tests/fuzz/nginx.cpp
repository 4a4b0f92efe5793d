#include "headgate/import/nginx.hpp"

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  try {
    import::from_nginx(base::as_text({data, size}), "nginx.conf", import::Includes::none);
  } catch (const base::BadInput& error) {
    // The input may be refused. What the importer makes of it may not.
    if (std::string_view(error.what()).starts_with("the translation of")) throw;
  }
  return 0;
}
