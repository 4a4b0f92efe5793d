#include <fmt/format.h>

#include <charconv>
#include <thread>

#include "commands.hpp"
#include "headgate/base/error.hpp"
#include "http_client.hpp"
#include "probe_view.hpp"

namespace headgate::ctl {
namespace {

unsigned read_bound(const cli::Arguments& arguments, const std::string& name, unsigned fallback,
                    unsigned least) {
  constexpr unsigned most = 100'000;
  if (!arguments.has(name)) return fallback;
  const std::string_view text = arguments.get(name);
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least || value > most) {
    throw base::BadInput(fmt::format("{}: write a whole number from {} to {}", name, least, most));
  }
  return value;
}

ProbeBounds read_bounds(const cli::Arguments& arguments) {
  const ProbeBounds usual;
  return {.requests = read_bound(arguments, "--count", usual.requests, 1),
          .time = Seconds(read_bound(arguments, "--max-time", usual.time.count(), 1)),
          .retries = read_bound(arguments, "--retries", usual.retries, 0),
          .until_recovered = !arguments.has("--count")};
}

int probe_url(const cli::Arguments& arguments) {
  const ProbeBounds bounds = read_bounds(arguments);
  HttpClient client(arguments.get("URL"), arguments.find("--request").value_or("GET"),
                    arguments.all("--header"));
  ProbeSummary summary;
  const auto start = std::chrono::steady_clock::now();
  const ProbeWorld world{
      .send = [&](Seconds at_most) { return client.send(at_most); },
      .elapsed = [&] { return Seconds(std::chrono::steady_clock::now() - start); },
      .sleep = [](Seconds length) { std::this_thread::sleep_for(length); },
      .report =
          [&](const Attempt& attempt) {
            summary.add(attempt);
            if (!wants_json(arguments)) print(attempt_text(attempt));
          }};
  const ProbeEnd end = probe(bounds, world, std::random_device()());
  wants_json(arguments) ? print_json(summary.json(end)) : print("\n" + summary.text(end));
  if (!summary.was_answered())
    throw base::Failure("URL: no request was answered; check it with curl");
  return 0;
}

}  // namespace

cli::Command probe_command() {
  using Kind = cli::Option::Kind;
  const ProbeBounds usual;
  std::vector<cli::Option> options = request_options();
  options.insert(
      options.end(),
      {{"-n,--count", Kind::optional, "N",
        fmt::format("Send this many. Default: until one passes after a refusal, at most {}",
                    usual.requests)},
       {"--max-time", Kind::optional, "SECONDS", fmt::format("Default: {}", usual.time.count())},
       {"--retries", Kind::optional, "N", fmt::format("In a row. Default: {}", usual.retries)}});
  return {"probe",
          "Send real requests as a well-behaved client, and report the limit that they meet",
          {"headgatectl probe http://a.example/api/x -H 'X-API-Key: demo-key'"},
          options,
          probe_url};
}

}  // namespace headgate::ctl
