#include "headgate/config/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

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
          (!inner.header.empty() && field_covers(inner.header, outer.header, effort, implied)));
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

std::optional<std::string> why_never(const Config& config, const Rule& rule, Effort& effort) {
  const auto matches = matches_of(rule);
  const auto everywhere = [&](auto holds) { return std::ranges::all_of(matches, holds); };
  const auto emptied = [&](const Alternative& a) { return is_excepted(a.match, a.except, effort); };
  if (everywhere([&](const Match* m) { return is_excepted(*m, rule.except, effort); }) ||
      (!rule.any_of.empty() && std::ranges::all_of(rule.any_of, emptied))) {
    return "its except holds wherever its match does; narrow the except";
  }
  if (const Coverage covered = coverage(config, rule);
      !covered.every_port && covered.ports.empty()) {
    return rule.count == Count::requests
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
  if (rule.limit || rule.missing_key == MissingKey::refuse) return std::nullopt;
  if (std::ranges::none_of(plans.limits, [](const Plan& plan) { return plan.limit.has_value(); })) {
    return "every plan is unlimited; give one a limit";
  }
  if (rule.missing_key == MissingKey::skip && plans.keys.empty() && !plans.default_plan &&
      !config.redis) {
    return "no key has a plan; add plans.keys, plans.default or redis";
  }
  return std::nullopt;
}

std::optional<std::string> other_doubt(const Config& config, const Rule& rule) {
  if (rule.count == Count::bytes && rule.burst.value_or(rule.limit->count) < config.dpdk.mtu) {
    return fmt::format("never holds a full packet of {} bytes; raise its burst or limit",
                       config.dpdk.mtu);
  }
  if (rule.ban && rule.count != Count::requests && rule.count != Count::handshakes) {
    return "can never ban, because the source of a refused packet may be forged; remove the ban";
  }
  if (rule.scope != Scope::local && scope_in_effect(rule) == Scope::local) {
    return "counts on each host alone while it is a dry run, which holds no request for Redis";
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

std::string describe_rule(const Config& config, const Rule& rule) {
  return fmt::format(
      "{}: {} on {}; {} per {}, {}{}, {}{}", rule.name, name(rule.count),
      describe_ports(rule, coverage(config, rule)), rule.limit ? to_string(*rule.limit) : "by plan",
      to_string(rule.key),
      rule.count == Count::open_connections ? "" : std::string(name(rule.algorithm)) + ", ",
      name(scope_in_effect(rule)), name(rule.action), rule.dry_run ? " (dry run)" : "");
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
    if (m.host.empty() && m.method.empty() && m.path.empty() && m.path_regex.empty() &&
        m.header.empty() && m.client.empty()) {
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
  if (rule.count == Count::requests || rule.count == Count::handshakes) {
    const auto& read = rule.count == Count::requests ? config.inspect.http : config.inspect.tls;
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
  Effort effort;
  for (const Rule& rule : config.rules) {
    const auto never = why_never(config, rule, effort);
    if (const auto doubt = never ? "can never fire: " + *never : other_doubt(config, rule)) {
      lines.push_back(
          fmt::format("{}:{}: rule \"{}\" {}", config.file, rule.line, rule.name, *doubt));
    }
  }
  for (const Count count : {Count::requests, Count::open_connections}) {
    const auto is_deferred = [&](const Rule& rule) {
      return rule.count == count && (count != Count::requests || !rule.charge_on_status.empty());
    };
    if (std::cmp_greater(std::ranges::count_if(config.rules, is_deferred), max_deferred_rules)) {
      lines.push_back(fmt::format(
          "{}: only {} rules with {} can count at once; see that no more match the same traffic",
          config.file, max_deferred_rules,
          count == Count::requests ? "charge_on_status" : "count: open_connections"));
    }
  }
  return lines;
}

std::string describe(const Config& config) {
  std::string text = fmt::format("{}: valid, with {} rule{}\n", config.file, config.rules.size(),
                                 config.rules.size() == 1 ? "" : "s");
  for (const Rule& rule : config.rules) text += "  " + describe_rule(config, rule) + '\n';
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
