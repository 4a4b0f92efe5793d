// Prints the tables of docs/fleet.md. The optional argument is the seed.

#include <cstdio>
#include <cstdlib>

#include "simulation.hpp"

namespace headgate::limit {
namespace {

constexpr std::array<std::pair<Algorithm, const char*>, 3> algorithms{
    {{Algorithm::token_bucket, "token_bucket"},
     {Algorithm::fixed_window, "fixed_window"},
     {Algorithm::sliding_window, "sliding_window"}}};
constexpr std::array fleet_sizes{3U, 20U, 200U};

void print_steady_row(Scenario scenario) {
  uint64_t refused = 0;
  uint64_t calls = 0;
  for (const Spread spread : {Spread::even, Spread::skewed, Spread::one_host, Spread::moving}) {
    scenario.spread = spread;
    scenario.load = 3;
    const Figures overload = Simulation(scenario).run();
    std::printf(" %+.2f%% |", 100 * overload.error);
    calls = std::max(calls, overload.calls);
    scenario.load = 0.8;
    const Figures honest = Simulation(scenario).run();
    refused += honest.offered - honest.admitted;
  }
  std::printf(" %lu | %lu |\n", refused, calls / (scenario.length / 1s));
}

void print_figures(uint64_t seed) {
  std::puts(
      "| Algorithm | Hosts | Even | 90/10 | All on one | Moving | Refused at 0.8 | Calls/s |");
  std::puts("|---|---|---|---|---|---|---|---|");
  for (const auto& [algorithm, name] : algorithms) {
    for (const unsigned hosts : fleet_sizes) {
      std::printf("| `%s` | %u |", name, hosts);
      print_steady_row({.spec = {.algorithm = algorithm, .scope = Scope::global, .count = 1000},
                        .hosts = hosts,
                        .length = 60s,
                        .seed = seed});
    }
  }
  std::puts("\n| Burst | Hosts | Admitted at once | Bound |\n|---|---|---|---|");
  for (const uint64_t burst : {20UL, 1000UL, 30'000UL}) {
    for (const unsigned hosts : fleet_sizes) {
      const Scenario scenario{.spec = {.scope = Scope::global, .count = burst, .period = 1min},
                              .hosts = hosts,
                              .first_burst = burst,
                              .warm_up = 0s,
                              .length = 1ms,
                              .seed = seed};
      std::printf("| %lu | %u | %lu | %lu |\n", burst, hosts,
                  Simulation(scenario).run().admitted_at_once,
                  hosts * std::min(burst, std::max(100UL, burst / hosts)));
    }
  }
}

}  // namespace
}  // namespace headgate::limit

int main(int argc, char** argv) {
  headgate::limit::print_figures(argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1);
}
