#include "top_view.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "headgate/base/ascii.hpp"
#include "stats_view.hpp"

namespace headgate::ctl {
namespace {

constexpr size_t max_history = 400;

struct Series {
  const char* name;
  Ink ink;
};
constexpr std::array<Series, 4> plotted{{{"seen", Ink::neutral},
                                         {"allowed", Ink::good},
                                         {"delayed", Ink::warning},
                                         {"refused", Ink::bad}}};

/// Collects strokes from the top of the screen down, and cuts off what does not fit.
struct Canvas {
  const Screen& screen;
  std::vector<Stroke> strokes;
  size_t row = 0;

  void put(size_t column, Ink ink, std::string text) {
    if (row >= screen.rows || column >= screen.columns) return;
    // Each character takes one column, and UTF-8 continuation bytes none.
    size_t end = 0;
    for (size_t at = column; end < text.size(); ++end) {
      if ((text[end] & 0xc0) != 0x80 && at++ == screen.columns) break;
    }
    // Half a number would read as a smaller one.
    while (end > 0 && end < text.size() && text[end] != ' ') --end;
    text.resize(end);
    strokes.push_back({row, column, ink, std::move(text)});
  }

  void line(Ink ink, std::string text) {
    put(0, ink, std::move(text));
    ++row;
  }

  void labelled(const char* label, Ink ink, std::string text) {
    put(0, Ink::plain, label);
    put(12, ink, std::move(text));
    ++row;
  }

  [[nodiscard]] size_t rows_left() const { return screen.rows - std::min(row, screen.rows); }
};

std::string cell(const std::string& text, size_t width) {
  return text.size() <= width ? fmt::format("{:{}}", text, width) : text.substr(0, width - 1) + "~";
}

void draw_rates(Canvas& canvas, const std::map<std::string, std::deque<double>>& rates) {
  constexpr size_t margin = 30;
  const size_t width = std::max(canvas.screen.columns, margin) - margin;
  canvas.line(Ink::heading, fmt::format("{:10}{:>9}{:>9}  {:{}}", "REQUESTS", "NOW/S", "PEAK/S",
                                        fmt::format("LAST {} S", width), width + 1));
  for (const Series& series : plotted) {
    const std::deque<double>& values = rates.at(series.name);
    const auto shown = values.end() - std::clamp<size_t>(width, 1, values.size());
    canvas.put(margin, series.ink, sparkline(values, width, canvas.screen.unicode));
    canvas.line(Ink::plain, fmt::format("{:10}{:>9}{:>9}", series.name, compact(values.back()),
                                        compact(*std::max_element(shown, values.end()))));
  }
}

void draw_health(Canvas& canvas, const Interval& stats) {
  const Json& now = stats.now();
  std::vector<std::string> ports;
  Ink links = Ink::plain;
  for (const auto& [side, port] : now.at("ports").items()) {
    if (!port.at("link_up")) links = Ink::bad;
    ports.push_back(fmt::format("{}{} {} pkt/s {} bit/s", side, port.at("link_up") ? "" : " DOWN",
                                compact(stats.rate({"ports", side, "rx_packets"})),
                                compact(8 * stats.rate({"ports", side, "rx_bytes"}))));
  }
  std::vector<std::string> loads;
  for (const Json& worker : now.at("workers")) loads.push_back(percent(worker.at("load"), 1));
  std::vector<std::string> tables;
  for (const auto& [name, fill] : now.at("tables").items()) {
    if (fill.at("capacity") == 0) continue;
    tables.push_back(name + " " + percent(fill.at("used"), fill.at("capacity")));
  }
  const std::vector<std::string> drops = reason_texts(stats, "drops");
  const Json& redis = now.at("redis");
  if (!loads.empty()) tables.insert(tables.begin(), "workers " + join(loads, " "));
  if (ports.empty() && has_terminators(now)) {
    canvas.labelled("Asked by", Ink::plain, join(terminator_texts(now)));
  } else {
    canvas.labelled("Received", links, join(ports));
  }
  canvas.labelled("Load, fill", Ink::plain, join(tables));
  canvas.labelled("Drops", Ink::plain, drops.empty() ? "none" : join(drops));
  canvas.labelled("Redis", redis.at("configured") == redis.at("connected") ? Ink::plain : Ink::bad,
                  redis_text(redis));
}

/// Those that refuse most come first.
void draw_rules(Canvas& canvas, const Interval& stats, size_t at_most) {
  const size_t width = std::clamp<size_t>(canvas.screen.columns, 64, 100) - 52;
  const auto row = [&](const std::string& name, const auto&... figures) {
    return fmt::format("{}{:>11}{:>11}{:>15}{:>15}", cell(name, width), figures...);
  };
  std::multimap<std::pair<double, double>, std::string, std::greater<>> lines;
  for (const auto& [name, rule] : stats.now().at("rules").items()) {
    const double refused = stats.rate({"rules", name, "refused"});
    const double matched = stats.rate({"rules", name, "matched"});
    lines.emplace(
        std::pair(refused, matched),
        row(base::printable(name) + (rule.at("dry_run") ? " (dry run)" : ""), compact(matched),
            compact(refused), grouped(rule.at("matched")), grouped(rule.at("refused"))));
  }
  canvas.line(Ink::heading, cell(row("RULE", "MATCHED/S", "REFUSED/S", "MATCHED", "REFUSED"),
                                 std::max<size_t>(canvas.screen.columns, 64)));
  for (auto line = lines.begin(); line != lines.end() && at_most-- > 0; ++line) {
    canvas.line(line->first.first > 0 ? Ink::warning : Ink::plain, line->second);
  }
}

/// `list` has clients, or keys with their rule.
void draw_ranking(Canvas& canvas, size_t column, const char* title, const Json& list, size_t rows) {
  const size_t width = std::max<size_t>(canvas.screen.columns / 2, 32) - 17;
  const auto row = [&](const std::string& name, const auto&... figures) {
    return fmt::format("{}{:>8}{:>8}", cell(name, width), figures...);
  };
  const size_t first_row = canvas.row;
  canvas.put(column, Ink::heading, row(title, "SEEN", "REFUSED"));
  for (const Json& item : list) {
    if (++canvas.row >= first_row + rows) break;
    const std::string name = item.contains("client")
                                 ? safe(item.at("client"))
                                 : safe(item.at("rule")) + " " + safe(item.at("key"));
    canvas.put(column, item.at("refused") > 0 ? Ink::bad : Ink::plain,
               row(name, compact(item.at("requests")), compact(item.at("refused"))));
  }
  canvas.row = first_row;
}

/// Each rule's first key, then each rule's second, and so on.
Json keys_in_turn(const Json& rules, const char* ranking, size_t at_most) {
  Json list = Json::array();
  for (size_t rank = 0; rank < at_most; ++rank) {
    for (const auto& [rule, rankings] : rules.items()) {
      if (rank >= rankings.at(ranking).size() || list.size() == at_most) continue;
      list.push_back(rankings.at(ranking).at(rank));
      list.back()["rule"] = rule;
    }
  }
  return list;
}

void draw_rankings(Canvas& canvas, const Json& top) {
  const size_t right = std::max<size_t>(canvas.screen.columns / 2, 32) + 1;
  const Json rules = top.value("rules", Json::object());
  size_t rows = canvas.rows_left();
  if (!rules.empty()) rows = std::min(rows / 2, top.at("heaviest").size() + 1);
  draw_ranking(canvas, 0, "HEAVIEST, 1-2 MIN", top.at("heaviest"), rows);
  draw_ranking(canvas, right, "MOST REFUSED, 1-2 MIN", top.at("most_refused"), rows);
  canvas.row += rows;
  rows = canvas.rows_left();
  draw_ranking(canvas, 0, "HEAVIEST KEYS", keys_in_turn(rules, "heaviest", rows), rows);
  draw_ranking(canvas, right, "MOST REFUSED KEYS", keys_in_turn(rules, "most_refused", rows), rows);
}

}  // namespace

std::string sparkline(const std::deque<double>& values, size_t width, bool unicode) {
  constexpr std::array blocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇"};
  constexpr std::array marks{" ", "_", ".", "-", "=", "+", "*", "#"};
  const auto first = values.end() - std::min(width, values.size());
  const double peak = first == values.end() ? 0 : *std::max_element(first, values.end());
  std::string line(width - (values.end() - first), ' ');
  for (auto value = first; value != values.end(); ++value) {
    // Rounded up, so that anything above zero shows.
    const size_t level = peak > 0 ? std::ceil(*value / peak * (blocks.size() - 1)) : 0;
    line += unicode ? blocks[level] : marks[level];
  }
  return line;
}

void TopView::update(Json stats, Json clients) {
  before_ = std::exchange(stats_, std::move(stats));
  clients_ = std::move(clients);
  error_.clear();
  for (const Series& series : plotted) {
    std::deque<double>& values = rates_[series.name];
    values.push_back(Interval(before_, stats_).rate({"requests", series.name}));
    if (values.size() > max_history) values.pop_front();
  }
}

std::vector<Stroke> TopView::draw(const Screen& screen) const {
  const Interval stats(before_, stats_);
  Canvas canvas{screen};
  if (error_.empty()) {
    canvas.line(Ink::plain, title_text(stats_) + "; q quits");
  } else {
    canvas.line(Ink::bad, "These figures are old: " + base::printable(error_));
  }
  draw_rates(canvas, rates_);
  ++canvas.row;
  draw_health(canvas, stats);
  ++canvas.row;
  draw_rules(canvas, stats, std::max<size_t>(1, canvas.rows_left() / 3));
  ++canvas.row;
  draw_rankings(canvas, clients_);
  return std::move(canvas.strokes);
}

}  // namespace headgate::ctl
