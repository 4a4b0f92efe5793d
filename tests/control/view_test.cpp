#include <array>

#include "control/metrics.hpp"
#include "control/stats.hpp"
#include "headgatectl/stats_view.hpp"
#include "headgatectl/top_view.hpp"
#include "support.hpp"

namespace headgate::ctl {
namespace {

using control::expect_parts;

/// Two workers that have seen 1,000 requests a second, and refused a quarter of them.
Json stats_after(uint64_t seconds, const std::string& rule = "api") {
  std::array<engine::Stats, 2> engines;
  for (engine::Stats& engine : engines) {
    engine.drops[engine::Drop::banned].add(5 * seconds);
    engine.connections.set(100);
    engine.connection_capacity.set(1000);
  }
  return control::stats_json(
      {.requests = {1000 * seconds, 750 * seconds, 0, 250 * seconds},
       .rules = {{.name = rule, .matched = 1000 * seconds, .refused = 250 * seconds}}},
      {.outside = {.name = "eth0", .driver = "af_xdp", .link_up = true, .rx_bytes = 125 * seconds},
       .inside = {.name = "eth1", .driver = "af_xdp"},
       .workers = {{.cpu = 2, .load = 0.25}, {.cpu = 3}},
       .engines = {&engines[0], &engines[1]},
       .xdp_drops = {.banned = 2 * seconds}},
      {.configured = true, .last_error = "connection refused"},
      {.uptime = std::chrono::seconds(seconds)});
}

TEST(Text, FiguresReadAtAGlance) {
  const std::pair<std::string, const char*> cases[] = {{grouped(0), "0"},
                                                       {grouped(999), "999"},
                                                       {grouped(1234567), "1,234,567"},
                                                       {compact(0), "0"},
                                                       {compact(0.5), "0.5"},
                                                       {compact(999.4), "999"},
                                                       {compact(999.6), "1k"},
                                                       {compact(1234), "1.23k"},
                                                       {compact(999'999), "1M"},
                                                       {percent(1, 8), "12.5%"},
                                                       {percent(0, 0), "-"},
                                                       {span_text(0.004), "4 ms"},
                                                       {span_text(1.5), "1.5 s"},
                                                       {span_text(59.99), "1 min"},
                                                       {span_text(200), "3 min 20 s"},
                                                       {span_text(90000), "1 d 1 h"},
                                                       {safe("a\x1b[2J"), "a\\x1b[2J"}};
  for (const auto& [text, expected] : cases) EXPECT_EQ(text, expected);
}

TEST(StatsView, ShowsTotalsRatesAndTrouble) {
  expect_parts(stats_text({stats_after(10), stats_after(12)}),
               {"up 12 s",
                "seen",
                "12,000",
                "1k",
                "refused",
                "3,000",
                "25.0%",
                "250",
                "api",
                "outside",
                "1k",
                "eth0 (af_xdp)",
                "inside",
                "DOWN",
                "Uninspected  none",
                "banned 144 (12/s)",
                "in XDP",
                "banned 24 (2/s)",
                "25.0% busy on CPU 2",
                "connections 200 (10.0%)",
                "DOWN, never synced: connection refused"});
}

TEST(StatsView, RestartOrNewRuleGivesNoWildRate) {
  EXPECT_EQ(Interval(stats_after(12), stats_after(1)).rate({"requests", "seen"}), 0);
  EXPECT_EQ(Interval(stats_after(1), stats_after(2, "new")).rate({"rules", "new", "matched"}), 0);
}

TEST(Sparkline, ScalesWhatItShowsAndHidesNoTrickle) {
  EXPECT_EQ(sparkline({9999, 0, 1, 350, 700}, 4, true), " ▁▄▇");
  EXPECT_EQ(sparkline({0, 7}, 4, false), "   #");
  EXPECT_EQ(sparkline({}, 2, true), "  ");
}

TEST(TopView, FitsEveryScreenAndKeepsTextPrintable) {
  const Json clients(60, {{"client", "2001:db8:aaaa:bbbb::/64"}, {"requests", 9}, {"refused", 1}});
  const Json keys(60, {{"key", "acme\x1b"}, {"requests", 9}, {"refused", 1}});
  TopView view;
  for (const uint64_t seconds : {1, 2, 3}) {
    view.update(stats_after(seconds, "\x1b[2J"),
                {{"heaviest", clients},
                 {"most_refused", clients},
                 {"rules", {{"api", {{"heaviest", keys}, {"most_refused", keys}}}}}});
  }
  for (const Screen screen : {Screen{0, 0}, {1, 1}, {9, 31}, {24, 80}, {60, 500}}) {
    std::string all;
    for (const Stroke& stroke : view.draw(screen)) {
      EXPECT_TRUE(stroke.row < screen.rows && stroke.column + stroke.text.size() <= screen.columns);
      all += stroke.text + "\n";
    }
    EXPECT_EQ(all.find('\x1b'), std::string::npos);
    if (screen.columns >= 80) {
      expect_parts(all, {" ##\nseen", "1k", "HEAVIEST", "2001:db8:aaaa:bbbb::/64", "MOST REFUSED",
                         "api acme"});
    }
  }
}

TEST(Metrics, HoldTheStatsWithLabelsEscaped) {
  const std::string text = control::metrics_text(stats_after(2, "a\"b\n"));
  expect_parts(text,
               {"# TYPE headgate_requests_total counter\n",
                "headgate_requests_total{verdict=\"refused\"} 500\n",
                R"(headgate_rule_matched_total{rule="a\"b\n"} 2000)",
                "headgate_drops_total{reason=\"banned\"} 24\n",
                "headgate_port_link_up{port=\"outside\"} 1\n",
                "headgate_worker_load_ratio{worker=\"0\"} 0.25\n", "headgate_redis_connected 0\n"});
  EXPECT_EQ(text.find("\"seen\""), std::string::npos) << "it would double every sum";
}

TEST(Metrics, HeldTimesAreACumulativeHistogram) {
  const policy::HeldTimes held{{1, 0, 2, 0, 0, 0, 0, 4}, std::chrono::milliseconds(40'500)};
  expect_parts(control::metrics_text(control::stats_json({.held = held}, {}, {}, {})),
               {R"(# TYPE headgate_request_held_seconds histogram
headgate_request_held_seconds_count 7
headgate_request_held_seconds_sum 40.5
headgate_request_held_seconds_bucket{le="0.001"} 1
headgate_request_held_seconds_bucket{le="0.005"} 1
headgate_request_held_seconds_bucket{le="0.025"} 3
headgate_request_held_seconds_bucket{le="0.1"} 3
headgate_request_held_seconds_bucket{le="0.5"} 3
headgate_request_held_seconds_bucket{le="1"} 3
headgate_request_held_seconds_bucket{le="5"} 3
headgate_request_held_seconds_bucket{le="+Inf"} 7
)"});
}

TEST(Metrics, PortAnswersOnlyScrapes) {
  const std::pair<std::string, const char*> cases[] = {
      {"GET /metrics?a=b HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 200"},
      {"GET /metrics HTTP/1.1\r\nHost: a\r\n", "wait"},
      {"GET / HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 404"},
      {"POST /metrics HTTP/1.1\r\nHost: a\r\n\r\n", "HTTP/1.1 405"},
      {"\x16\x03\x01\r\n\r\n", "HTTP/1.1 400"},
      {"GET /" + std::string(20'000, 'a'), "HTTP/1.1 431"}};
  for (const auto& [request, status] : cases) {
    const auto response = control::answer_scrape(request, [] { return stats_after(1); });
    EXPECT_EQ(response.value_or("wait").substr(0, 12), status);
  }
}

}  // namespace
}  // namespace headgate::ctl
