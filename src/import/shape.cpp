#include "shape.hpp"

#include <fmt/core.h>

#include "headgate/config/bounds.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"

namespace headgate::import {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t nginx_default_status = 503;

config::Rate zone_rate(const Directive& zone) {
  std::string_view text = option(zone, "rate");
  if (text.empty()) return {1, 1s};
  const bool per_minute = text.ends_with("r/m");
  if (per_minute || text.ends_with("r/s")) text.remove_suffix(3);
  const uint64_t count = whole_number(zone, text);
  if (count == 0 || count > config::max_per_second) zone.fail("a rate is from 1 to 100000000");
  return {count, per_minute ? 60s : 1s};
}

uint64_t number_option(const Directive& directive, std::string_view name) {
  const std::string_view text = option(directive, name);
  return text.empty() ? 0 : whole_number(directive, text);
}

uint64_t undelayed_part(const Directive& limit) {
  return number_option(limit, limit.has_argument("nodelay") ? "burst" : "delay");
}

void read_burst(const Directive& limit, Shape& shape) {
  for (const std::string& word : limit.arguments) {
    if (word == "nodelay" || word.starts_with("zone=") || word.starts_with("burst=") ||
        word.starts_with("delay="))
      continue;
    limit.fail("expected zone=, burst=, delay= or nodelay; is a ; missing?");
  }
  shape.size = number_option(limit, "burst");
  shape.delays = shape.size > 0 && undelayed_part(limit) == 0;
}

}  // namespace

Shape shape_of(const LimitDirective& limit, const LimitSettings& settings) {
  const Directive& directive = *limit.directive;
  Shape shape{.zone = limit.zone_name,
              .dry_run = is_dry_run(settings),
              .closes = refusal_status(settings) == close_without_reply};
  if (directive.name == "limit_req") {
    read_burst(directive, shape);
  } else {
    shape.size = whole_number(directive, directive.argument(1));
    if (shape.size == 0 || shape.size > UINT16_MAX) directive.fail("a limit is from 1 to 65535");
  }
  return shape;
}

std::string burst_obstacle(const LimitDirective& limit) {
  if (limit.directive->name != "limit_req") return {};
  Shape shape;
  read_burst(*limit.directive, shape);
  const config::Rate rate = zone_rate(*limit.zone);
  const base::Duration longest = shape.delays ? 24h : config::max_refill;
  if (shape.size <= config::max_queue &&
      (shape.size + 1) * (rate.period / 1s) / rate.count < static_cast<uint64_t>(longest / 1s)) {
    return {};
  }
  return fmt::format("a burst is at most {}, and must drain within {}; lower it", config::max_queue,
                     config::format_duration(longest));
}

uint64_t refusal_status(const LimitSettings& settings) {
  if (settings.status == nullptr) return nginx_default_status;
  const uint64_t status = whole_number(*settings.status, settings.status->argument(0));
  if (status < 400 || status > 599) settings.status->fail("a status is from 400 to 599");
  return status;
}

bool delays_in_part(const Directive& limit) {
  return undelayed_part(limit) > 0 && undelayed_part(limit) < number_option(limit, "burst");
}

std::vector<std::pair<std::string, std::string>> rule_settings(const Shape& shape,
                                                               const Directive& zone) {
  std::vector<std::pair<std::string, std::string>> settings;
  if (zone.name == "limit_conn_zone") {
    settings = {{"count", "in_flight"}, {"limit", std::to_string(shape.size)}};
  } else if (const config::Rate rate = zone_rate(zone); shape.delays) {
    const uint64_t period_ms = rate.period / 1ms;
    const std::chrono::milliseconds wait((shape.size * period_ms + rate.count - 1) / rate.count);
    settings = {{"limit", config::to_string(rate)},
                {"algorithm", "leaky_bucket"},
                {"queue", std::to_string(shape.size)},
                {"max_delay", config::format_duration(wait)}};
  } else {
    // nginx's burst is what may come on top of the one request that is always due.
    settings = {{"limit", config::to_string(rate)}, {"burst", std::to_string(shape.size + 1)}};
  }
  if (shape.closes) settings.emplace_back("action", "reset");
  if (shape.dry_run) settings.emplace_back("dry_run", "true");
  return settings;
}

}  // namespace headgate::import
