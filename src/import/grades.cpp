#include "grades.hpp"

#include <fmt/core.h>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

constexpr size_t max_caveats = 8;
constexpr size_t max_comment_bytes = 300;

bool is_about_limits(const Directive& directive) {
  const std::string& name = directive.name;
  return (name.starts_with("limit_") && name != "limit_except") || name == "include" ||
         name.starts_with("real_ip_") || name == "set_real_ip_from";
}

std::string_view standing_caveat(std::string_view name) {
  if (name == "include")
    return "no file to read here, so any limits in it are missing; try nginx -T";
  if (name.ends_with("_log_level")) return "refusals go to decision_log, which has no levels";
  if (name.starts_with("limit_rate"))
    return "Headgate does not pace responses; leave this in nginx";
  return "";
}

std::string comment_text(std::string_view text) {
  return base::printable(text.substr(0, max_comment_bytes)) +
         (text.size() > max_comment_bytes ? "..." : "");
}

}  // namespace

Grades::Grades(const Directive& root) {
  std::map<std::string, size_t> known;
  enter(root, known);
}

void Grades::enter(const Directive& parent, std::map<std::string, size_t>& known) {
  for (const Directive& directive : parent.block) {
    enter(directive, known);
    if (!is_about_limits(directive) && directive.name != "error_page") continue;
    Entry entry{directive.place(), directive.name, is_about_limits(directive)};
    for (const std::string& argument : directive.arguments) entry.text += ' ' + argument;
    const auto [found, is_new] = known.emplace(entry.place + ' ' + entry.text, entries_.size());
    if (is_new) entries_.push_back(std::move(entry));
    index_[&directive] = found->second;
    if (const auto text = standing_caveat(directive.name); !text.empty())
      caveat(directive, std::string(text));
  }
}

Grades::Entry& Grades::entry_of(const Directive& directive) {
  Entry& entry = entries_[index_.at(&directive)];
  entry.is_listed = true;
  return entry;
}

void Grades::carried(const Directive& directive, const std::string& rule) {
  Entry& entry = entry_of(directive);
  entry.carried = true;
  if (!rule.empty()) entry.rules.insert(rule);
}

void Grades::caveat(const Directive& directive, const std::string& text) {
  auto& caveats = entry_of(directive).caveats;
  if (!caveats.contains(text)) caveats.insert(caveats.size() < max_caveats ? text : "~ and more");
}

void Grades::idle(const Directive& directive, const std::string& why) {
  entry_of(directive).why_idle = why;
}

void Grades::report(Imported& imported) const {
  for (const Entry& entry : entries_) {
    if (!entry.is_listed) continue;
    const bool is_idle = !entry.carried && entry.caveats.empty() && !entry.why_idle.empty();
    const bool is_exact = is_idle || (entry.carried && entry.caveats.empty());
    ++(is_exact ? imported.exact : entry.carried ? imported.approximate : imported.not_supported);
    imported.yaml += fmt::format("# {}: {}: {}\n", entry.place,
                                 is_exact        ? "exact"
                                 : entry.carried ? "approximate"
                                                 : "not supported",
                                 comment_text(entry.text));
    const auto note = [&](std::string_view text) {
      imported.yaml += fmt::format("#     {}\n", comment_text(text));
    };
    for (const std::string& rule : entry.rules) note("rule " + rule);
    for (const std::string& text : entry.caveats) note(text);
    if (is_idle) note(entry.why_idle);
    if (!is_exact && entry.caveats.empty())
      note("nothing in Headgate equals this directive in this place");
  }
}

}  // namespace headgate::import
