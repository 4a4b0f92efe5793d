#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "commands.hpp"
#include "headgate/base/error.hpp"
#include "stats_view.hpp"

namespace headgate::ctl {
namespace {

constexpr std::chrono::milliseconds first_sample_gap{500};
constexpr std::chrono::seconds watch_period{1};

/// False if the appliance does not answer. It may be restarting, so a watch goes on.
bool sample_again(const cli::Arguments& arguments, Json& before, Json& now) {
  try {
    before = std::exchange(now, ask(arguments, "stats"));
    return true;
  } catch (const base::Failure& error) {
    fmt::print(stderr, "headgatectl: {}\n", error.what());
    return false;
  }
}

int show_stats(const cli::Arguments& arguments) {
  const bool watch = arguments.has("--watch");
  if (watch) {
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { _exit(0); });
  }
  Json before;
  Json now = ask(arguments, "stats");
  if (!wants_json(arguments)) {
    std::this_thread::sleep_for(first_sample_gap);
    before = std::exchange(now, ask(arguments, "stats"));
  }
  const bool redraw = watch && isatty(STDOUT_FILENO) != 0;
  for (;;) {
    if (wants_json(arguments)) {
      print_json(now);
    } else {
      print((redraw ? "\x1b[H\x1b[J" : "") + stats_text({before, now}) + (watch ? "\n" : ""));
    }
    if (!watch) return 0;
    do {
      std::this_thread::sleep_for(watch_period);
    } while (!sample_again(arguments, before, now));
  }
}

}  // namespace

cli::Command stats_command() {
  return {"stats",
          "Show requests, rules, ports, drops, load, tables and Redis",
          {"headgatectl stats --watch", "headgatectl stats --json | jq .requests"},
          {{"-w,--watch", cli::Option::Kind::flag, "", "Repeat every second, until interrupted"}},
          show_stats};
}

}  // namespace headgate::ctl
