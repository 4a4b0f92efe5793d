#include <fnmatch.h>
#include <regex.h>

#include <algorithm>
#include <random>
#include <vector>

#include "gate.hpp"
#include "headgate/base/ascii.hpp"
#include "policy/glob.hpp"

namespace headgate::policy {
namespace {

bool glob_by_libc(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool regex_by_libc(const std::string& pattern, const std::string& text) {
  regex_t compiled;
  regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB);
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

bool holds_naively(const config::Match& match, const Ask& ask) {
  const auto any = [](const auto& list, auto test) {
    return list.empty() || std::ranges::any_of(list, test);
  };
  return any(match.host, [&](auto& p) { return glob_by_libc(p, base::to_lower(ask.host)); }) &&
         any(match.path, [&](auto& p) { return glob_by_libc(p, ask.target); }) &&
         any(match.method, [&](auto& m) { return m == ask.method; }) &&
         any(match.client, [&](auto& c) { return c.contains(address(ask.peer)); }) &&
         any(match.port, [&](auto port) { return port == 80; }) &&
         any(match.header, [&](auto& h) { return ask.fields == h.name + ": " + h.values[0]; }) &&
         any(match.path_regex, [&](auto& p) { return regex_by_libc(p, ask.target); });
}

bool applies_naively(const config::Rule& rule, const Ask& ask) {
  const auto holds = [&](const auto& way) {
    return holds_naively(way.match, ask) &&
           std::ranges::none_of(way.except, [&](auto& m) { return holds_naively(m, ask); });
  };
  return holds(rule) && (rule.any_of.empty() || std::ranges::any_of(rule.any_of, holds));
}

/// Draws from few words, so that patterns and requests often meet.
class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }
  std::string pick(std::initializer_list<const char*> words) {
    return words.begin()[below(words.size())];
  }

  std::string host() { return pick({"", "a.", "b.", "a.b.", "ab."}) + pick({"x.test", "y.test"}); }
  std::string path() {
    std::string text;
    for (size_t parts = 1 + below(3); parts > 0; --parts)
      text += pick({"/a", "/ab", "/b", "/a-long-segment", "/\xc3\xa9"});
    return text;
  }

  std::string with_stars(std::string text) {
    for (size_t stars = below(3); stars > 0; --stars) {
      const size_t at = below(3) == 0 ? 0 : below(text.size() + 1);
      text.replace(at, below(2) == 0 ? 1 : below(text.size()), "*");
    }
    return text;
  }

  config::Match match() {
    config::Match match;
    for (size_t n = below(3); n > 0; --n) match.host.push_back(with_stars(host()));
    for (size_t n = below(3); n > 0; --n) match.path.push_back(with_stars(path()));
    if (below(5) == 0) match.method = {pick({"GET", "PUT"})};
    if (below(8) == 0) match.path_regex = {pick({"^/a/", "b$", "(/a)+/b", "x*"})};
    if (below(8) == 0) match.header = {{"x", {pick({"1", "2"})}}};
    if (below(8) == 0) match.client = {prefix(pick({"192.0.2.0/24", "::/0"}))};
    if (below(8) == 0) match.port = {8080, static_cast<uint16_t>(80 + below(2))};
    return match;
  }

  std::vector<config::Match> exceptions() {
    std::vector<config::Match> list(below(2) * below(3));
    std::ranges::generate(list, [&] { return match(); });
    return list;
  }

  config::Rule rule(size_t index) {
    config::Rule rule{
        .name = std::to_string(index), .except = exceptions(), .limits = {{{1'000'000, 1s}}}};
    for (size_t n = below(2) * below(4); n > 0; --n) rule.any_of.push_back({match(), exceptions()});
    if (rule.any_of.empty()) rule.match = match();
    return rule;
  }

  Ask ask() {
    return {path(), pick({"", "x: 1", "x: 2"}), pick({"192.0.2.1", "2001:db8::1"}),
            pick({"GET", "PUT"}), pick({"", "", "A."}) + host()};
  }

 private:
  std::mt19937 random_;
};

struct RulesMet : Observer {
  void on_decision(const Record&, std::span<const RuleOutcome> outcomes, const KeyNames&) override {
    rules.clear();
    for (const RuleOutcome& outcome : outcomes) rules.push_back(outcome.rule);
  }
  std::vector<uint32_t> rules;
};

TEST(Matching, AgreesWithAWalkThroughTheRules) {
  size_t matches = 0;
  for (unsigned seed = 1; seed <= 48; ++seed) {
    Dice dice(seed);
    config::Config config = small_config("rules: [{name: r, limit: 1/s}]");
    config.rules.clear();
    for (size_t index = 0; index < (seed % 6 == 0 ? 60 : seed % 6); ++index)
      config.rules.push_back(dice.rule(index));
    RulesMet met;
    Policy policy(config, {.hasher = base::Hasher(seed), .observer = &met});

    for (int sent = 0; sent < 100; ++sent) {
      const Ask ask = dice.ask();
      std::vector<uint32_t> expected;
      for (uint32_t index = 0; index < config.rules.size(); ++index) {
        if (applies_naively(config.rules[index], ask)) expected.push_back(index);
      }
      policy.decider(0).decide(Scanned(ask).request, {});
      ASSERT_EQ(met.rules, expected) << "seed " << seed << ": " << ask.host << ask.target;
      matches += expected.size();
    }
  }
  EXPECT_GT(matches, 2000);
}

TEST(Matching, GlobsAgreeWithFnmatch) {
  Dice dice(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string pattern;
    std::string text;
    for (size_t n = dice.below(9); n > 0; --n) pattern += dice.pick({"a", "a", "b", "*"});
    for (size_t n = dice.below(12); n > 0; --n) text += dice.pick({"a", "a", "b"});
    ASSERT_EQ(Glob(pattern).matches(text), glob_by_libc(pattern, text)) << pattern << " " << text;
  }
}

TEST(Matching, GlobDoesNotBacktrack) {
  // A search that retried would take 10^10 steps here.
  const Glob glob("*a*a*a*" + std::string(100'000, 'a') + "b*");
  EXPECT_FALSE(glob.matches(std::string(200'000, 'a')));
}

TEST(Matching, ClauseWithVeryManyHostsAndPathsStillNeedsBoth) {
  config::Config config = small_config("rules: [{name: r, limit: 9/s}]");
  for (int n = 0; n < 100; ++n) {
    config.rules[0].match.host.push_back("h" + std::to_string(n));
    config.rules[0].match.path.push_back("/" + std::to_string(n));
  }
  Policy policy(config, {});
  const auto met = [&](const Ask& ask) {
    return policy.explain(Scanned(ask).request, {}).rules.size();
  };
  EXPECT_EQ(met({.target = "/7", .host = "h99"}), 1);
  EXPECT_EQ(met({.target = "/100", .host = "h99"}), 0);
  EXPECT_EQ(met({.target = "/7", .host = "h100"}), 0);
}

}  // namespace
}  // namespace headgate::policy
