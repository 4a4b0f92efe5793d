#include "headgate/replay/replay.hpp"

#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "commands.hpp"
#include "headgate/config/load.hpp"

namespace headgate::cli {
namespace {

/// A progress bar on standard error, for a replay that takes long enough to want one.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::fputs(erase_line, stderr);
  }

  void show(const replay::Progress& progress) {
    const base::Instant now = std::chrono::steady_clock::now();
    if (now - drawn_at_ < std::chrono::milliseconds(100)) return;
    std::fputs((erase_line + replay::progress_bar(progress)).c_str(), stderr);
    drawn_at_ = now;
    shown_ = true;
  }

 private:
  static constexpr const char* erase_line = "\r\x1b[K";

  base::Instant drawn_at_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

replay::Report replay_with_progress(const config::Config& config, replay::Options options) {
  ProgressLine line;
  const bool decisions_fill_terminal = options.decisions == "-" && ::isatty(STDOUT_FILENO) != 0;
  if (::isatty(STDERR_FILENO) != 0 && !decisions_fill_terminal) {
    options.on_progress = [&](const replay::Progress& progress) { line.show(progress); };
  }
  return replay::run(config, options);
}

int run_replay(const Arguments& arguments) {
  const replay::Options options{.inputs = arguments.all("INPUT"),
                                .decisions = arguments.find("--decisions"),
                                .log_format = arguments.find("--log-format"),
                                .host = arguments.find("--host"),
                                .suggest = arguments.has("--suggest")};
  const replay::Report report =
      replay_with_progress(config::load_file(arguments.get("--config")), options);
  std::FILE* const out = options.decisions == "-" ? stderr : stdout;
  if (arguments.has("--json")) {
    std::fputs(replay::to_json(report).c_str(), out);
    std::fputs(replay::warnings_text(report).c_str(), stderr);
  } else {
    std::fputs(replay::to_text(report).c_str(), out);
  }
  return 0;
}

}  // namespace

Command replay_command() {
  using Kind = Option::Kind;
  return {
      .name = "replay",
      .summary = "Report who the rules would have limited in access logs or captures",
      .examples = {"headgate replay -c headgate.yaml /var/log/nginx/access.log",
                   "headgate replay -c headgate.yaml access.log* --host www.example.com --suggest",
                   "headgate replay -c headgate.yaml edge.pcap --decisions decisions.jsonl"},
      .options =
          {config_option(),
           {"INPUT", Kind::one_or_more, "FILE",
            "Access logs, or pcap or pcapng captures, compressed or not; - is standard input"},
           {"--log-format", Kind::optional, "TEXT",
            "The log's nginx log_format string, if it is not a known format"},
           {"--host", Kind::optional, "NAME[:PORT]", "The host of lines that name none"},
           {"--suggest", Kind::flag, "", "Suggest limits for each rule, from its keys' peak use"},
           {"--decisions", Kind::optional, "FILE",
            "Write a line of JSON for each request; - is standard output"},
           {"--json", Kind::flag, "", "Print the report as JSON"}},
      .run = run_replay,
  };
}

}  // namespace headgate::cli
