#include <cstddef>
#include <cstdint>

#include "fuzz/promise.hpp"
#include "headgate/base/bytes.hpp"
#include "headgate/http/forwarded.hpp"
#include "http/invariants.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace headgate;
  const std::string_view bytes = base::as_text({data, size});
  test::abort_if_broken(http::checks::check_request(bytes, 1 + size % 7));

  static const base::PrefixSet trusted(std::vector{*base::parse_prefix("10.0.0.0/8")});
  const auto proxy = base::Address::v4(0x0a00'0001);
  http::RequestHead head;
  if (http::scan_request(bytes, head) != http::Scan::complete) return 0;
  for (const char* name : {"x-forwarded-for", "forwarded"}) {
    if (http::ClientHeader(name).client(head, proxy, trusted) != proxy &&
        !http::has_field(bytes, name)) {
      test::abort_if_broken("only the client header names another client");
    }
  }
  return 0;
}
