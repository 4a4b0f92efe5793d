#include "stats_view.hpp"

#include <fmt/format.h>

#include <functional>
#include <map>

#include "headgate/base/ascii.hpp"

namespace headgate::ctl {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string requests_table(const Interval& stats) {
  const Json& requests = stats.now().at("requests");
  Rows rows{{"REQUESTS", "TOTAL", "SHARE", "PER SECOND"}};
  for (const auto& [name, count] : requests.items()) {
    rows.push_back({name, grouped(count), name == "seen" ? "" : percent(count, requests.at("seen")),
                    compact(stats.rate({"requests", name}))});
  }
  return table("lrrr", rows);
}

/// Empty unless terminators can ask.
std::string ways_table(const Interval& stats) {
  if (!has_terminators(stats.now())) return "";
  Rows rows{{"WAY IN", "SEEN", "DELAYED", "REFUSED", "SEEN/S"}};
  for (const auto& [way, totals] : stats.now().at("requests_by_way").items()) {
    rows.push_back({safe(way), grouped(totals.at("seen")), grouped(totals.at("delayed")),
                    grouped(totals.at("refused")),
                    compact(stats.rate({"requests_by_way", way, "seen"}))});
  }
  return table("lrrrr", rows);
}

std::string rules_table(const Interval& stats) {
  if (stats.now().at("rules").empty()) return "No rules.\n";
  Rows rows{{"RULE", "COUNTS", "MATCHED", "DELAYED", "REFUSED", "MATCHED/S", "REFUSED/S"}};
  for (const auto& [name, rule] : stats.now().at("rules").items()) {
    rows.push_back({base::printable(name) + (rule.at("dry_run") ? " (dry run)" : ""),
                    safe(rule.at("count")), grouped(rule.at("matched")),
                    grouped(rule.at("delayed")), grouped(rule.at("refused")),
                    compact(stats.rate({"rules", name, "matched"})),
                    compact(stats.rate({"rules", name, "refused"}))});
  }
  return table("llrrrrr", rows);
}

const char* link_state(const auto& port) {
  if (!port.at("link_up")) return "DOWN";
  return port.value("promiscuous", true) ? "up" : "NOT PROMISC";
}

std::string ports_table(const Interval& stats) {
  if (stats.now().at("ports").empty()) return "";
  Rows rows{{"PORT", "LINK", "RECEIVED", "SENT", "MISSED", "RX PKT/S", "RX BIT/S", "NAME"}};
  for (const auto& [side, port] : stats.now().at("ports").items()) {
    rows.push_back({side, link_state(port), grouped(port.at("rx_packets")),
                    grouped(port.at("tx_packets")), grouped(port.at("rx_missed")),
                    compact(stats.rate({"ports", side, "rx_packets"})),
                    compact(8 * stats.rate({"ports", side, "rx_bytes"})),
                    fmt::format("{} ({})", safe(port.at("name")), safe(port.at("driver")))});
  }
  return table("llrrrrrl", rows);
}

/// A label and a list, wrapped to 80 columns.
std::string listing(std::string_view label, const std::vector<std::string>& items) {
  constexpr size_t indent = 13;
  constexpr size_t columns = 80;
  std::string text = fmt::format("{:{}}", label, indent);
  size_t used = indent;
  for (const std::string& item : items) {
    if (used > indent) {
      const bool fits = used + item.size() + 3 <= columns;
      text += fits ? ", " : ",\n" + std::string(indent, ' ');
      used = fits ? used + 2 : indent;
    }
    text += item;
    used += item.size();
  }
  return text + (items.empty() ? "none\n" : "\n");
}

std::string health_lines(const Interval& stats) {
  const Json& now = stats.now();
  std::vector<std::string> workers;
  for (const Json& worker : now.at("workers")) {
    workers.push_back(fmt::format("{} busy on CPU {}", percent(worker.at("load"), 1),
                                  worker.at("cpu").get<unsigned>()));
  }
  std::vector<std::string> tables;
  for (const auto& [name, fill] : now.at("tables").items()) {
    if (fill.at("capacity") == 0) continue;
    tables.push_back(fmt::format("{} {} ({})", name, grouped(fill.at("used")),
                                 percent(fill.at("used"), fill.at("capacity"))));
  }
  std::string text = listing("Uninspected", reason_texts(stats, "uninspected")) +
                     listing("Drops", reason_texts(stats, "drops"));
  for (const auto& [label, group] : {std::pair{"  in XDP", "xdp_drops"},
                                     {"429 closed", "closed_despite_keep_alive"},
                                     {"Events", "events"}}) {
    const std::vector<std::string> reasons = reason_texts(stats, group);
    if (!reasons.empty()) text += listing(label, reasons);
  }
  if (has_terminators(now)) text += listing("Terminators", terminator_texts(now));
  if (!workers.empty()) text += listing("Workers", workers);
  text += listing("Tables", tables) + listing("Redis", {redis_text(now.at("redis"))});
  if (!now.at("reloads").at("last_ok")) {
    text += listing("Reload", {"the last one FAILED, so the file is not what is in force"});
  }
  if (const uint64_t lost = now.at("decision_log").at("lost"); lost > 0) {
    text += listing("Decision log", {grouped(lost) + " records could not be written"});
  }
  return text;
}

}  // namespace

std::string title_text(const Json& stats) {
  return fmt::format("Headgate {}, up {}", safe(stats.at("release")),
                     span_text(stats.at("uptime_seconds").get<uint64_t>()));
}

// An appliance of an earlier release has no such member.
bool has_terminators(const Json& stats) {
  return stats.contains("decide") && stats.at("decide").at("threads") != 0;
}

std::vector<std::string> terminator_texts(const Json& stats) {
  const Json& decide = stats.at("decide");
  std::vector<std::string> texts;
  for (const char* gauge : {"connections", "waiting", "open"}) {
    texts.push_back(fmt::format("{} {}", gauge, grouped(decide.at(gauge))));
  }
  for (const auto& [event, count] : decide.at("events").items()) {
    if (count != 0) texts.push_back(safe(event) + " " + grouped(count));
  }
  return texts;
}

std::string redis_text(const Json& redis) {
  if (!redis.at("configured")) return "not configured";
  const Json& age = redis.at("last_sync_age_seconds");
  const std::string synced =
      age.is_null() ? "never synced" : "last sync " + span_text(age) + " ago";
  if (!redis.at("connected")) {
    return fmt::format("DOWN, {}: {}", synced, safe(redis.at("last_error")));
  }
  const uint64_t hosts = redis.at("hosts");
  return fmt::format("connected, {} host{}, {}", hosts, hosts == 1 ? "" : "s", synced);
}

std::vector<std::string> reason_texts(const Interval& stats, const std::string& group) {
  std::multimap<uint64_t, std::string, std::greater<>> by_count;
  for (const auto& [name, count] : stats.now().at(group).items()) {
    if (count != 0) by_count.emplace(count.get<uint64_t>(), name);
  }
  std::vector<std::string> texts;
  for (const auto& [count, name] : by_count) {
    const double rate = stats.rate({group, name});
    texts.push_back(name + " " + grouped(count) + (rate > 0 ? " (" + compact(rate) + "/s)" : ""));
  }
  return texts;
}

std::string stats_text(const Interval& stats) {
  std::vector parts{title_text(stats.now()) + "\n",
                    requests_table(stats),
                    ways_table(stats),
                    rules_table(stats),
                    ports_table(stats),
                    health_lines(stats)};
  std::erase(parts, "");
  return join(parts, "\n");
}

}  // namespace headgate::ctl
