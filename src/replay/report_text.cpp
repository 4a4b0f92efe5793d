#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <set>

#include "headgate/base/ascii.hpp"
#include "headgate/config/names.hpp"
#include "headgate/config/units.hpp"
#include "headgate/replay/replay.hpp"
#include "headgate/replay/report.hpp"

namespace headgate::replay {
namespace {

constexpr size_t bar_width = 30;
constexpr size_t max_key_width = 48;

std::string grouped(uint64_t number) {
  std::string digits = std::to_string(number);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string share(uint64_t part, uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.1f}%", 100.0 * part / whole);
}

std::string utc(base::Duration unix_time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(unix_time).count();
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", ::gmtime_r(&seconds, &parts));
  return text.data();
}

using Row = std::vector<std::string>;

/// `alignments` has a '<' or a '>' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignments) {
  std::vector<size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += '\n';
    for (size_t at = 0; at < row.size(); ++at) {
      const std::string padding(widths[at] - row[at].size(), ' ');
      text += (alignments[at] == '<' ? row[at] + padding : padding + row[at]) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
  }
  return text + '\n';
}

std::string summary_text(const Report& report) {
  const bool is_log = report.format == Report::Format::access_log;
  std::string text = report.inputs.front().name;
  if (report.inputs.size() > 1) text += " and " + counted(report.inputs.size() - 1, "other file");
  text += ": " + counted(report.records, is_log ? "line" : "packet");
  if (report.duplicates > 0) text += " (" + grouped(report.duplicates) + " seen twice)";
  if (report.last_time > base::Duration::zero()) {
    text += fmt::format(", {} to {} UTC", utc(report.first_time), utc(report.last_time));
  }
  std::set<std::string> formats;
  for (const Report::Input& input : report.inputs) formats.insert(input.log_format);
  formats.erase("");
  if (!formats.empty()) text += fmt::format("\nLog format: {}", fmt::join(formats, "; "));
  const policy::RequestTotals& totals = report.requests;
  return text + fmt::format("\n{}: {} allowed, {} delayed, {} refused ({})\n",
                            counted(totals.seen, "request"), grouped(totals.allowed),
                            grouped(totals.delayed), grouped(totals.refused),
                            share(totals.refused, totals.seen));
}

std::string rules_text(const std::vector<Report::Rule>& rules) {
  std::vector<Row> rows{{"Rule", "Matched", "Delayed", "Refused", "", "Most limited key"}};
  for (const auto& [stats, most_limited, suggestion] : rules) {
    std::string name = base::printable(stats.name);
    if (stats.count != config::Count::requests) {
      name += fmt::format(" ({})", config::name(stats.count));
    }
    if (stats.dry_run) name += " (dry run)";
    std::string key = most_limited.empty() ? "" : most_limited.front().name;
    if (key.size() > max_key_width) key.replace(max_key_width - 3, key.size(), "...");
    rows.push_back({name, grouped(stats.matched), grouped(stats.delayed), grouped(stats.refused),
                    share(stats.refused, stats.matched), key});
  }
  const auto is_dry_run = [](const Report::Rule& rule) { return rule.stats.dry_run; };
  const char* remark = std::ranges::any_of(rules, is_dry_run)
                           ? "What a dry run would refuse is counted in its own row only.\n"
                           : "";
  return rules.empty() ? "" : table(rows, "<>>>><") + remark;
}

std::string clients_text(const std::vector<Limited>& clients) {
  std::vector<Row> rows{{"Most limited clients", "Delayed", "Refused"}};
  for (const Limited& client : clients) {
    rows.push_back({client.name, grouped(client.delayed), grouped(client.refused)});
  }
  return clients.empty() ? "" : table(rows, "<>>");
}

std::string timeline_text(const Timeline& timeline) {
  if (timeline.slots.empty()) return "";
  const uint64_t peak = std::ranges::max(timeline.slots, {}, &policy::RequestTotals::seen).seen;
  const auto bar = [&](uint64_t count, char mark) {
    return std::string((count * bar_width + peak - 1) / peak, mark);
  };
  std::string unit(timeline.unit);
  unit.front() -= 'a' - 'A';
  std::vector<Row> rows{{"Every " + config::format_duration(timeline.step) + ", UTC", unit,
                         "Refused", ". allowed  ~ delayed  # refused"}};
  base::Duration time = timeline.start;
  for (const policy::RequestTotals& slot : timeline.slots) {
    rows.push_back({utc(time), grouped(slot.seen), grouped(slot.refused),
                    bar(slot.allowed, '.') + bar(slot.delayed, '~') + bar(slot.refused, '#')});
    time += timeline.step;
  }
  return table(rows, "<>><");
}

std::string suggestions_text(const std::vector<Report::Rule>& rules) {
  std::string text;
  for (const auto& [stats, most_limited, suggestion] : rules) {
    if (!suggestion) continue;
    text += fmt::format("\nSuggested limits for {}, from {}", base::printable(stats.name),
                        counted(suggestion->keys, "key"));
    std::vector<Row> rows{{"Peak use in", "p50", "p90", "p99", "p99.9", "Most", "  Refuses no key",
                           "0.1% of keys", "1% of keys"}};
    constexpr std::array<const char*, 3> periods{"a second", "a minute", "a day"};
    for (size_t at = 0; at < periods.size(); ++at) {
      const auto [p50, p90, p99, p999, most] = suggestion->periods[at];
      const auto limit = [&](uint64_t count) { return limit_text(count, Suggestion::units[at]); };
      rows.push_back({periods[at], grouped(p50), grouped(p90), grouped(p99), grouped(p999),
                      grouped(most), limit(most), limit(p999), limit(p99)});
    }
    text += suggestion->keys == 0 ? "\n" : table(rows, "<>>>>>>>>");
  }
  return text;
}

std::string counts_text(std::string_view title, const std::vector<policy::NamedCount>& counts) {
  std::string list;
  for (const auto& [name, value] : counts) {
    if (value > 0) list += fmt::format("{} {} {}", list.empty() ? "" : ",", name, grouped(value));
  }
  return list.empty() ? "" : fmt::format("{}:{}\n", title, list);
}

}  // namespace

std::string limit_text(uint64_t count, std::string_view unit) {
  return fmt::format("{}/{}", std::max<uint64_t>(count, 1), unit);
}

std::string warnings_text(const Report& report) {
  const bool is_log = report.format == Report::Format::access_log;
  const Problems& problems = report.problems;
  std::string text;
  if (problems.count > 0) {
    text = counted(problems.count, is_log ? "unreadable line" : "truncated packet") +
           (problems.count > problems.first.size() ? ", of which the first:\n" : ":\n");
  }
  for (const auto& [input, number, cause] : problems.first) {
    text += fmt::format("  {}:{}{}: {}\n", report.inputs[input].name, is_log ? "" : " packet ",
                        number, cause);
  }
  for (const std::string& note : report.notes) text += "Note: " + base::printable(note) + '\n';
  return text;
}

std::string to_text(const Report& report) {
  const std::string remarks = counts_text("Not inspected", report.uninspected) +
                              counts_text("Also counted", report.events) + warnings_text(report);
  return summary_text(report) + rules_text(report.rules) + clients_text(report.most_limited) +
         timeline_text(report.timeline) + suggestions_text(report.rules) +
         (remarks.empty() ? "" : '\n' + remarks);
}

std::string progress_bar(const Progress& progress) {
  const std::string megabytes = grouped(progress.done_bytes / 1'000'000) + " MB";
  if (progress.total_bytes == 0) return fmt::format("{:<9} {}", progress.stage, megabytes);
  const uint64_t done = std::min(progress.done_bytes, progress.total_bytes);
  return fmt::format("{:<9} [{:<{}}] {:3}%  {}", progress.stage,
                     std::string(done * bar_width / progress.total_bytes, '='), bar_width,
                     done * 100 / progress.total_bytes, megabytes);
}

}  // namespace headgate::replay
