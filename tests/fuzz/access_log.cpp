// An access log, through the whole of replay.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/load.hpp"
#include "headgate/replay/replay.hpp"

using namespace headgate;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const config::Config config = config::load_text(R"(
tables: {connections: 1024, keys: 1024}
trusted_proxies: 10.0.0.0/8
rules:
  - {name: agent, key: [ip, "header:User-Agent", "query:q"], limit: 2/min}
  - {name: smooth, key: [host, path], algorithm: leaky_bucket, limit: 1/s}
  - {name: logins, algorithm: sliding_window, charge_on_status: 401, limit: 1/h}
)");
  const base::Descriptor file(::memfd_create("log", 0));
  if (::write(file.get(), data, size) != static_cast<ssize_t>(size)) std::abort();
  try {
    const replay::Report report = replay::run(
        config, {.inputs = {"/proc/self/fd/" + std::to_string(file.get())}, .suggest = true});
    const bool is_log = report.format == replay::Report::Format::access_log;
    if (is_log && report.requests.seen + report.problems.count > report.records) std::abort();
    for (const char c : replay::to_text(report)) {
      if (c != '\n' && (c < ' ' || c > '~')) std::abort();  // It would reach a terminal.
    }
    replay::to_json(report);
  } catch (const base::BadInput&) {
    return 0;  // A clear refusal is a right answer too.
  }
  return 0;
}
