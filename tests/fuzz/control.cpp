// Bytes from a client of the control socket or the metrics port, against a real policy. The
// socket must give no reply yet, or one line of well-formed JSON.
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "../../src/control/metrics.hpp"
#include "headgate/config/load.hpp"
#include "headgate/control/controller.hpp"
#include "headgate/control/protocol.hpp"

namespace {

using namespace headgate;

constexpr const char* yaml = R"(
tables: {keys: 1024}
trusted_proxies: [10.0.0.0/8]
plans: {limits: {free: 1/s, paid: unlimited}, keys: {k: paid}, default: free}
rules:
  - {name: ip, limit: 5/min, match: {path: /api/*}}
  - {name: plan, key: bearer, limit: plan}
  - {name: pair, key: [ip:24/48, 'query:q'], limit: 5/min, algorithm: sliding_log}
  - {name: tls, count: handshakes, key: ja4, limit: 5/min}
)";

/// It opens no socket, and its file cannot exist, so a reload opens none either.
struct Appliance {
  Appliance() { spdlog::set_level(spdlog::level::off); }

  policy::Policy policy{config::load_text(yaml, "/dev/null/none"), {}};
  redis::Sync sync{std::nullopt, policy};
  control::Controller controller{{}, policy, sync, {[] { return control::WireReport(); }}};
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static Appliance appliance;
  const std::string_view bytes = base::as_text({data, size});
  if (const auto reply = appliance.controller.answer(bytes, 0)) {
    if (reply->find('\n') != reply->size() - 1) std::abort();
    const control::Json parsed = control::Json::parse(*reply);
    if (parsed.contains("result") == parsed.contains("error")) std::abort();
    // The JSON library's own exceptions stand for a field that was used unchecked.
    if (reply->find(R"("message":"[json.exception)") != std::string::npos) std::abort();
  }
  control::answer_scrape(bytes, [] {
    return control::decode_reply(
        *appliance.controller.answer(control::encode_request("stats", {}), 0));
  });
  return 0;
}
