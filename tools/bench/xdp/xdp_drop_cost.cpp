// Prints, as one line of JSON, what the XDP program spends on a frame while it holds a million
// bans. The kernel repeats each frame, so these are times with a warm cache and without the
// driver's work. Needs root.
#include <fmt/core.h>
#include <linux/bpf.h>

#include <algorithm>
#include <cstdio>

#include "frames.hpp"
#include "headgate/base/error.hpp"
#include "headgate/bpf/xdp_filter.hpp"

namespace headgate::bpf {
namespace {

constexpr uint32_t bans = 1'000'000;
constexpr uint32_t first_banned = 0x0a00'0000;

int64_t best_ns(const XdpFilter& filter, uint32_t source, uint32_t expected) {
  auto best = base::Duration::max();
  for (int round = 0; round < 5; ++round) {
    const auto trial = filter.program().try_on(frame_from(base::Address::v4(source)), 1'000'000);
    if (trial.verdict != expected) throw base::Failure("the program gave the wrong verdict");
    best = std::min(best, trial.each);
  }
  return best.count();
}

void measure() {
  XdpFilter filter(net::Side::outside);
  const base::Prefix denied[] = {*base::parse_prefix("198.51.100.0/24")};
  filter.set_lists(denied, {});
  for (uint32_t i = 0; i < bans; ++i) {
    if (!filter.ban({base::Address::v4(first_banned + i)}, base::never)) {
      throw base::Failure("the kernel has no room for the bans");
    }
  }
  fmt::print("{{\"bans\": {}, \"banned_ns\": {}, \"denied_ns\": {}, \"passed_ns\": {}}}\n", bans,
             best_ns(filter, first_banned + bans / 2, XDP_DROP),
             best_ns(filter, 0xc633'6407, XDP_DROP), best_ns(filter, 0xcb00'7101, XDP_PASS));
}

}  // namespace
}  // namespace headgate::bpf

int main() try {
  headgate::bpf::measure();
  return 0;
} catch (const headgate::base::Failure& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
