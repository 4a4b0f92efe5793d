#include "headgate/config/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::config {
namespace {

/// Bounds the search for exceptions that swallow a match, which compares lists pairwise. What it
/// has no time for gets no warning.
class Effort {
 public:
  bool spend() { return ++spent_ <= max_comparisons; }

 private:
  static constexpr size_t max_comparisons = 5'000'000;
  size_t spent_ = 0;
};

bool is_read_from_stream(Count count) {
  return count == Count::requests || count == Count::in_flight || count == Count::handshakes;
}

std::vector<const Match*> matches_of(const Rule& rule) {
  if (rule.any_of.empty()) return {&rule.match};
  std::vector<const Match*> matches;
  matches.reserve(rule.any_of.size());
  for (const Alternative& alternative : rule.any_of) matches.push_back(&alternative.match);
  return matches;
}

template <class T, class Covers = std::equal_to<>>
bool field_covers(const std::vector<T>& outer, const std::vector<T>& inner, Effort& effort,
                  Covers covers = {}) {
  if (outer.empty()) return true;
  return !inner.empty() && std::ranges::all_of(inner, [&](const T& value) {
    for (const T& wider : outer) {
      if (!effort.spend()) return false;
      if (covers(wider, value)) return true;
    }
    return false;
  });
}

bool prefix_covers(const base::Prefix& outer, const base::Prefix& inner) {
  return outer.bits <= inner.bits && outer.contains(inner.address);
}

/// The fields that match_covers() compares only as wholes.
Match without_basic_fields(Match match) {
  match.host = match.method = match.path = match.path_regex = {};
  match.header = {};
  match.client = {};
  match.port = {};
  return match;
}

/// Whether `outer` holds wherever `inner` does.
bool match_covers(const Match& outer, const Match& inner, Effort& effort) {
  const std::vector<std::string> any_host{"*"};
  const std::vector<std::string> any_path{"/*"};
  const auto implied = [&](const Match::Header& given, const Match::Header& wanted) {
    return given.name == wanted.name && field_covers(wanted.values, given.values, effort);
  };
  return field_covers(outer.host, inner.host.empty() ? any_host : inner.host, effort,
                      pattern_covers) &&
         field_covers(outer.path, inner.path.empty() ? any_path : inner.path, effort,
                      pattern_covers) &&
         field_covers(outer.method, inner.method, effort) &&
         field_covers(outer.path_regex, inner.path_regex, effort) &&
         field_covers(outer.client, inner.client, effort, prefix_covers) &&
         field_covers(outer.port, inner.port, effort) &&
         (outer.header.empty() ||
          (!inner.header.empty() && field_covers(inner.header, outer.header, effort, implied))) &&
         !has_route(outer) &&
         (without_basic_fields(outer) == Match{} ||
          without_basic_fields(outer) == without_basic_fields(inner));
}

bool is_excepted(const Match& match, const std::vector<Match>& exceptions, Effort& effort) {
  for (const Match& exception : exceptions) {
    if (!effort.spend()) return false;
    if (match_covers(exception, match, effort)) return true;
  }
  return false;
}

bool clients_are_all_in(const std::vector<base::Prefix>& list, const Match& match, Effort& effort) {
  return !list.empty() && field_covers(list, match.client, effort, prefix_covers);
}

/// Terminators ask about requests, whatever their port.
bool counts_at_terminators(const Config& config, const Rule& rule) {
  return config.decide && (rule.count == Count::requests || rule.count == Count::in_flight);
}

/// A file with no way in at all is still good for replay, which reads as a bridge does.
bool lacks_bridge(const Config& config) {
  return !config.ports && (config.decide || !config.guard.empty());
}

std::optional<std::string> why_never(const Config& config, const Rule& rule, Effort& effort) {
  const auto matches = matches_of(rule);
  const auto everywhere = [&](auto holds) { return std::ranges::all_of(matches, holds); };
  const auto emptied = [&](const Alternative& a) { return is_excepted(a.match, a.except, effort); };
  if (everywhere([&](const Match* m) { return is_excepted(*m, rule.except, effort); }) ||
      (!rule.any_of.empty() && std::ranges::all_of(rule.any_of, emptied))) {
    return "its except holds wherever its match does; narrow the except";
  }
  if (lacks_bridge(config) && !counts_at_terminators(config, rule)) {
    return config.decide ? fmt::format(
                               "terminators ask only about requests, and {} are counted on "
                               "the wire; give ports an outside and an inside",
                               name(rule.count))
                         : "a guard only drops sources; add decide, for a terminator to ask";
  }
  if (const Coverage covered = coverage(config, rule);
      !covered.every_port && covered.ports.empty() && !counts_at_terminators(config, rule)) {
    return rule.count != Count::handshakes
               ? "requests are read only on the cleartext ports of inspect.http, and it covers "
                 "none "
                 "of them; add its port there, or on a TLS port count handshakes"
               : "handshakes are read only on the ports of inspect.tls, and it covers none of "
                 "them; "
                 "add its port there";
  }
  if (everywhere([&](const Match* m) { return clients_are_all_in(config.exempt, *m, effort); })) {
    return "all its clients are exempt; narrow exempt";
  }
  if (everywhere([&](const Match* m) { return clients_are_all_in(config.deny, *m, effort); })) {
    return "all its clients are already dropped by deny; remove the rule";
  }
  const Plans& plans = config.plans;
  if (!rule.limits.empty() || rule.missing_key == MissingKey::refuse) return std::nullopt;
  if (std::ranges::none_of(plans.limits, [](const Plan& plan) { return !plan.limits.empty(); })) {
    return "every plan is unlimited; give one a limit";
  }
  if (rule.missing_key == MissingKey::skip && plans.keys.empty() && !plans.default_plan &&
      !plans.from && !config.redis) {
    return "no key has a plan; add plans.keys, plans.default or redis";
  }
  return std::nullopt;
}

/// A bucket can go into debt for a dear request, but a window or a log cannot admit it.
std::optional<std::string> unaffordable_cost(const Rule& rule, const std::vector<Limit>& limits,
                                             std::string_view whose) {
  if (rule.costs.empty()) return std::nullopt;
  const uint64_t dearest = std::ranges::max_element(rule.costs, {}, &Cost::cost)->cost;
  for (const Limit& limit : limits) {
    const Algorithm algorithm = algorithm_of(limit, rule.algorithm);
    if (algorithm == Algorithm::token_bucket || algorithm == Algorithm::leaky_bucket) continue;
    if (dearest <= limit.rate.count) continue;
    return fmt::format("refuses every request that costs {}{}, which is more than {}", dearest,
                       whose, to_string(limit.rate));
  }
  return std::nullopt;
}

/// A plan from a token vouches for the key, so the key had better be in that token.
bool lets_clients_invent_keys(const Config& config, const Rule& rule) {
  using Kind = KeyPart::Kind;
  const auto is_chosen = [](const KeyPart& part) {
    return part.kind == Kind::header || part.kind == Kind::cookie || part.kind == Kind::query ||
           part.kind == Kind::basic_user;
  };
  return rule.limits.empty() && config.plans.from && config.plans.from->kind == Kind::jwt &&
         std::ranges::any_of(rule.key, is_chosen) &&
         std::ranges::count(rule.key, Kind::jwt, &KeyPart::kind) == 0;
}

std::optional<std::string> other_doubt(const Config& config, const Rule& rule) {
  const auto is_small = [&](const Limit& limit) { return burst_of(limit, rule) < config.dpdk.mtu; };
  if (rule.count == Count::bytes && std::ranges::any_of(rule.limits, is_small)) {
    return fmt::format("never holds a full packet of {} bytes; raise its burst or limit",
                       config.dpdk.mtu);
  }
  if (rule.ban && !is_read_from_stream(rule.count)) {
    return "can never ban, because the source of a refused packet may be forged; remove the ban";
  }
  if (rule.scope != Scope::local && scope_in_effect(rule) == Scope::local) {
    return "counts on each host alone while it is a dry run, which holds no request for Redis";
  }
  if (config.decide && !config.decide->http.empty() && needs_response(rule)) {
    return fmt::format(
        "needs the response, which decide.http never sees, so there it {}; ask by "
        "decide.spoe or decide.module",
        rule.count == Count::in_flight || !rule.charge_on_status.empty() ? "limits nobody"
                                                                         : "charges only its cost");
  }
  if (lets_clients_invent_keys(config, rule)) {
    return "takes its plan from a token but not its key, so a client with any token gets a fresh "
           "quota for each key that it invents; use key: jwt:CLAIM";
  }
  if (auto doubt = unaffordable_cost(rule, rule.limits, "")) return doubt;
  for (const Plan& plan : config.plans.limits) {
    if (!rule.limits.empty()) break;
    if (auto doubt = unaffordable_cost(rule, plan.limits, " on plan \"" + plan.name + '"'))
      return doubt;
  }
  return std::nullopt;
}

/// A rule that bans or counts failures is one that somebody will try to get round.
std::optional<std::string> route_suggestion(const Rule& rule) {
  if (!rule.ban && rule.charge_on_status.empty()) return std::nullopt;
  for (const Match* match : matches_of(rule)) {
    for (const std::string& path : match->path) {
      if (path == "/*" || path == "*") continue;
      return fmt::format(
          "matches the path {0} only as it is spelled, but most frameworks also serve it in "
          "capitals or with a slash or suffix added; to cover those, write route: {1}{0}",
          base::printable(path), match->method.size() == 1 ? match->method.front() + ' ' : "");
    }
  }
  return std::nullopt;
}

std::string describe_ports(const Rule& rule, const Coverage& covered) {
  const bool udp_too = rule.count == Count::packets || rule.count == Count::bytes;
  std::string list;
  for (const uint16_t port : covered.ports)
    list += fmt::format("{}{}", list.empty() ? "" : ", ", port);
  const std::string_view protocols = udp_too ? "TCP and UDP" : "TCP";
  if (covered.every_port) {
    return fmt::format("every {} port{}{}", protocols, list.empty() ? "" : " but ", list);
  }
  if (list.empty()) return "no port";
  return fmt::format("{} port{} {}", protocols, covered.ports.size() > 1 ? "s" : "", list);
}

std::string describe_places(const Config& config, const Rule& rule) {
  const std::string ports = describe_ports(rule, coverage(config, rule));
  if (!counts_at_terminators(config, rule))
    return lacks_bridge(config) ? "on no port" : "on " + ports;
  return config.ports ? "on " + ports + " and at terminators" : "at terminators";
}

std::string describe_algorithms(const Rule& rule) {
  if (is_concurrent(rule.count)) return "";
  std::string names;
  for (const Limit& limit : rule.limits) {
    names.append(names.empty() ? "" : " and ").append(name(algorithm_of(limit, rule.algorithm)));
  }
  return (names.empty() ? std::string(name(rule.algorithm)) : names) + ", ";
}

std::string describe_enforcement(const Rule& rule) {
  if (rule.dry_run) return " (dry run)";
  if (rule.enforce == all_keys) return "";
  return fmt::format(" (for {}% of keys; a dry run for the rest)", rule.enforce * 100.0 / all_keys);
}

std::string describe_rule(const Config& config, const Rule& rule) {
  return fmt::format("{}: {} {}; {} per {}, {}{}, {}{}", rule.name, name(rule.count),
                     describe_places(config, rule),
                     rule.limits.empty() ? "by plan" : to_string(rule.limits), to_string(rule.key),
                     describe_algorithms(rule), name(scope_in_effect(rule)), name(rule.action),
                     describe_enforcement(rule));
}

/// Whether keys that have no plan of their own draw on one count for each address.
bool pools_unknown_keys(const Config& config, const Rule& rule) {
  const auto is_own = [](const KeyPart& part) { return part.kind == KeyPart::Kind::jwt; };
  return rule.limits.empty() && config.plans.default_plan &&
         config.plans.count_unknown_by == Plans::CountUnknownBy::ip &&
         rule.key != std::vector{KeyPart{}} && std::ranges::none_of(rule.key, is_own);
}

std::vector<uint16_t> sorted_once(std::vector<uint16_t> ports) {
  std::ranges::sort(ports);
  ports.erase(std::unique(ports.begin(), ports.end()), ports.end());
  return ports;
}

/// The ports of exceptions that name nothing else.
std::vector<uint16_t> excepted_ports(const Rule& rule) {
  std::vector<uint16_t> ports;
  for (const Match& m : rule.except) {
    if (m == Match{.port = m.port}) {
      ports.insert(ports.end(), m.port.begin(), m.port.end());
    }
  }
  return sorted_once(std::move(ports));
}

}  // namespace

Scope scope_in_effect(const Rule& rule) {
  if (!rule.dry_run || rule.scope != Scope::exact) return rule.scope;
  const bool only_exact =
      rule.algorithm == Algorithm::leaky_bucket || rule.algorithm == Algorithm::sliding_log;
  return only_exact ? Scope::local : Scope::global;
}

Coverage coverage(const Config& config, const Rule& rule) {
  bool any_port = false;
  std::vector<uint16_t> ports;
  for (const Match* match : matches_of(rule)) {
    any_port |= match->port.empty();
    ports.insert(ports.end(), match->port.begin(), match->port.end());
  }
  const std::vector<uint16_t> excepted = excepted_ports(rule);
  if (is_read_from_stream(rule.count)) {
    const auto& read = rule.count != Count::handshakes ? config.inspect.http : config.inspect.tls;
    if (any_port) ports = read;
    std::erase_if(ports, [&](uint16_t port) { return !std::ranges::binary_search(read, port); });
  } else if (any_port) {
    return {true, excepted};
  }
  std::erase_if(ports, [&](uint16_t port) { return std::ranges::binary_search(excepted, port); });
  return {false, sorted_once(std::move(ports))};
}

std::vector<std::string> warnings(const Config& config) {
  std::vector<std::string> lines = config.remarks;
  if (!config.inspect.proxy_protocol.empty() && config.trusted_proxies.empty()) {
    lines.push_back(config.file +
                    ": inspect.proxy_protocol: no peer's PROXY header is believed; "
                    "list the proxies in trusted_proxies");
  }
  constexpr size_t least_secret_bytes = 32;  // RFC 7518 §3.2.
  if (config.jwt && !config.jwt->secret.empty() && config.jwt->secret.size() < least_secret_bytes) {
    lines.push_back(config.file +
                    ": jwt.secret: whoever has one token can guess a secret this short, and then "
                    "forge others; use 32 random bytes or more");
  }
  const auto& from = config.plans.from;
  const bool plan_is_in_header = from && from->kind == KeyPart::Kind::header;
  if (plan_is_in_header && config.decide &&
      !(config.decide->http.empty() && config.decide->spoe.empty())) {
    lines.push_back(
        fmt::format("{}: plans.from: a client can choose its plan unless each "
                    "terminator sets or removes {} before it asks",
                    config.file, from->name));
  } else if (plan_is_in_header && config.trusted_proxies.empty()) {
    lines.push_back(
        config.file +
        ": plans.from: no peer's header is believed; list the proxies in trusted_proxies");
  }
  Effort effort;
  for (const Rule& rule : config.rules) {
    const auto never = why_never(config, rule, effort);
    if (const auto doubt = never ? "can never fire: " + *never : other_doubt(config, rule)) {
      lines.push_back(
          fmt::format("{}:{}: rule \"{}\" {}", config.file, rule.line, rule.name, *doubt));
    }
    if (const auto advice = route_suggestion(rule)) {
      lines.push_back(
          fmt::format("{}:{}: rule \"{}\" {}", config.file, rule.line, rule.name, *advice));
    }
  }
  const auto counts_open = [](const Rule& rule) { return rule.count == Count::open_connections; };
  const auto warn_of_many = [&](size_t rules, std::string_view setting) {
    if (rules <= max_deferred_rules) return;
    lines.push_back(fmt::format(
        "{}: only {} rules with {} can count at once; see that no more match the same traffic",
        config.file, max_deferred_rules, setting));
  };
  warn_of_many(std::ranges::count_if(config.rules, needs_response),
               "charge_on_status, cost_header or count: in_flight");
  warn_of_many(std::ranges::count_if(config.rules, counts_open), "count: open_connections");
  return lines;
}

std::string describe(const Config& config) {
  std::string text = fmt::format("{}: valid, with {} rule{}\n", config.file, config.rules.size(),
                                 config.rules.size() == 1 ? "" : "s");
  for (const Rule& rule : config.rules) {
    text += "  " + describe_rule(config, rule) + '\n';
    if (!pools_unknown_keys(config, rule)) continue;
    text += fmt::format(
        "    keys on the default plan \"{}\" share one count for each client address; "
        "plans.count_unknown_by: key gives each its own\n",
        *config.plans.default_plan);
  }
  return text;
}

std::optional<std::string> setting_that_needs_restart(const Config& running, const Config& wanted) {
  if (running.ports != wanted.ports || running.guard != wanted.guard) return "ports";
  if (running.decide != wanted.decide) return "decide";
  if (running.state_dir != wanted.state_dir) return "state_dir";
  if (running.dpdk != wanted.dpdk) return "dpdk";
  if (running.workers != wanted.workers) return "workers";
  if (running.tables.connections != wanted.tables.connections) return "tables.connections";
  if (running.tables.keys != wanted.tables.keys) return "tables.keys";
  return std::nullopt;
}

}  // namespace headgate::config
