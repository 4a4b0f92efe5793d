// Plays the clients and the server around any two-port forwarder.
// usage: headgate-load EAL-ARGUMENTS -- NAME=VALUE...   (see options.hpp)
// It prints "listening", waits for a line on its input, runs, and prints one line of JSON.

#include <fmt/core.h>
#include <rte_eal.h>

#include <cstdio>

#include "traffic.hpp"

int main(int argc, char** argv) try {
  using namespace headgate::load;
  const int used = rte_eal_init(argc, argv);
  if (used < 0) throw std::runtime_error("DPDK did not start");
  const Options options = parse_options(std::span(argv, argc).subspan(used + 1));
  rte_mempool* pool = start_ports();
  std::puts("listening");
  std::fflush(stdout);
  if (std::getchar() == EOF) return 1;
  wait_for_links();

  const Tally tally =
      options.ipv6 ? Traffic<true>(options, pool).run() : Traffic<false>(options, pool).run();
  fmt::print(
      R"({{"per_second": {:.0f}, "sent": {}, "at_server": {}, "answered": {}, "refused": {}, )"
      R"("with_quota": {}, "misnumbered": {}, "p50_us": {:.2f}, "p99_us": {:.2f}}})"
      "\n",
      tally.per_second, tally.sent, tally.at_server, tally.answered, tally.refused,
      tally.with_quota, tally.misnumbered, tally.p50_us, tally.p99_us);
  std::fflush(stdout);
  // The ports stay up until the caller has asked the forwarder for its own counts.
  while (std::getchar() != EOF) {
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "headgate-load: %s\n", error.what());
  return 1;
}
