#include "request_set.hpp"

#include <algorithm>
#include <set>

#include "headgate/base/address.hpp"
#include "headgate/base/ascii.hpp"
#include "headgate/config/pattern.hpp"

namespace headgate::import {
namespace {

// Redundancy is found by comparing pairs. Longer lists are left as they are.
constexpr size_t max_value_pairs = 4096;
constexpr size_t max_tidied_terms = 24;

bool same_subject(const Test& a, const Test& b) { return a.field == b.field && a.name == b.name; }
bool same_list(const Test& a, const Test& b) { return same_subject(a, b) && a.syntax == b.syntax; }

bool comparable(const Test& a, const Test& b) {
  return same_subject(a, b) && a.values.size() * b.values.size() <= max_value_pairs;
}

bool is_glob(std::string_view literal) { return literal.find('*') != literal.npos; }
std::string_view glob_head(std::string_view glob) { return glob.substr(0, glob.find('*')); }
std::string_view glob_tail(std::string_view glob) { return glob.substr(glob.find('*') + 1); }

bool globs_meet(std::string_view a, std::string_view b) {
  return (glob_head(a).starts_with(glob_head(b)) || glob_head(b).starts_with(glob_head(a))) &&
         (glob_tail(a).ends_with(glob_tail(b)) || glob_tail(b).ends_with(glob_tail(a)));
}

bool network_covers(const std::string& outer, const std::string& inner) {
  const base::Prefix wide = *base::parse_prefix(outer);
  const base::Prefix narrow = *base::parse_prefix(inner);
  return wide.bits <= narrow.bits && wide.contains(narrow.address);
}

void add_values(Test& test, const Test& more) {
  std::set<std::string> seen(test.values.begin(), test.values.end());
  for (const std::string& value : more.values) {
    if (seen.insert(value).second) test.values.push_back(value);
  }
}

size_t weight(const Term& term) {
  size_t values = 10;
  for (const Test& test : term.match) values += 2 + test.values.size();
  for (const Tests& tests : term.except) {
    for (const Test& test : tests) values += 2 + test.values.size();
  }
  return values;
}

/// Exceptions of one test each become one list for each field.
void join_exceptions(std::vector<Tests>& except) {
  std::ranges::sort(except, [](const Tests& a, const Tests& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  std::vector<Tests> joined;
  for (Tests& tests : except) {
    if (!joined.empty() && tests.size() == 1 && same_list(joined.back()[0], tests[0])) {
      add_values(joined.back()[0], tests[0]);
    } else if (joined.empty() || joined.back() != tests) {
      joined.push_back(std::move(tests));
    }
  }
  except = std::move(joined);
}

/// Joins two terms that differ in the values of one test.
bool join_terms(Term& term, const Term& other) {
  if (term.except != other.except || term.match.size() != other.match.size()) return false;
  const auto [mine, theirs] = std::ranges::mismatch(term.match, other.match);
  if (mine == term.match.end()) return true;
  if (!same_list(*mine, *theirs) || !std::equal(mine + 1, term.match.end(), theirs + 1))
    return false;
  add_values(*mine, *theirs);
  return true;
}

}  // namespace

Term& Term::require(Test test) {
  if (!test.values.empty()) match.push_back(std::move(test));
  return *this;
}

Term& Term::exclude(Test test) {
  if (!test.values.empty()) except.push_back({std::move(test)});
  return *this;
}

RequestSet passing(Test test) {
  if (test.values.empty()) return {};
  return {Term{.match = {std::move(test)}}};
}

size_t count_values(const RequestSet& set) {
  size_t values = 0;
  for (const Term& term : set) values += weight(term);
  return values;
}

RequestSet assuming(RequestSet set, const Term& fact) {
  for (Term& term : set) {
    for (const Test& known : fact.match) std::erase(term.match, known);
    for (const Tests& known : fact.except) {
      for (Tests& tests : term.except) {
        if (tests.size() != 1 || known.size() != 1 || !same_list(tests[0], known[0])) continue;
        for (const std::string& value : known[0].values) std::erase(tests[0].values, value);
      }
    }
    std::erase_if(term.except, [](const Tests& tests) { return tests[0].values.empty(); });
  }
  return set;
}

const Regex& SetAlgebra::regex(const std::string& pattern) {
  const auto [found, is_new] = regexes_.try_emplace(pattern, pattern);
  budget_.spend(is_new ? 20 + pattern.size() : 5);
  return found->second;
}

bool SetAlgebra::covers(const Test& outer, Syntax syntax, const std::string& value) {
  budget_.spend(outer.values.size());
  return std::ranges::any_of(outer.values, [&](const std::string& wide) {
    if (outer.syntax == syntax && wide == value) return true;
    if (syntax != Syntax::literal) return false;
    if (outer.field == Field::client) return network_covers(wide, value);
    if (outer.syntax == Syntax::literal) return config::pattern_covers(wide, value);
    if (outer.syntax == Syntax::word)
      return !is_glob(value) && base::equal_ignoring_case(wide, value);
    return is_glob(value) ? regex(wide).starting_with(glob_head(value)) == Regex::Matches::all
                          : regex(wide).finds(value);
  });
}

/// Whether nothing that has this value passes the test.
bool SetAlgebra::excludes(const Test& test, Syntax syntax, const std::string& value) {
  budget_.spend(test.values.size());
  return std::ranges::all_of(test.values, [&](const std::string& own) {
    if (test.field == Field::client)
      return !network_covers(own, value) && !network_covers(value, own);
    const bool own_first = test.syntax < syntax || (test.syntax == syntax && !is_glob(own));
    const std::string& simple = own_first ? own : value;
    const std::string& other = own_first ? value : own;
    const Syntax other_syntax = std::max(test.syntax, syntax);
    if (std::min(test.syntax, syntax) != Syntax::literal)
      return other_syntax == Syntax::word && own != value;
    if (!is_glob(simple)) return !covers({test.field, "", other_syntax, {other}}, {}, simple);
    if (other_syntax == Syntax::literal) return !globs_meet(simple, other);
    if (other_syntax == Syntax::word) return !other.starts_with(base::to_lower(glob_head(simple)));
    return regex(other).starting_with(glob_head(simple)) == Regex::Matches::none;
  });
}

bool SetAlgebra::covers(const Test& outer, const Test& inner) {
  const auto is_covered = [&](const std::string& v) { return covers(outer, inner.syntax, v); };
  return outer == inner ||
         (comparable(outer, inner) && std::ranges::all_of(inner.values, is_covered));
}

bool SetAlgebra::covers(const Tests& outer, const Tests& inner) {
  budget_.spend(1);
  return std::ranges::all_of(outer, [&](const Test& wide) {
    return std::ranges::any_of(inner, [&](const Test& test) { return covers(wide, test); });
  });
}

bool SetAlgebra::covers(const Term& outer, const Term& inner) {
  if (!covers(outer.match, inner.match)) return false;
  return std::ranges::all_of(outer.except, [&](Tests hole) {
    return !std::ranges::all_of(hole, [&](Test& test) { return narrow(test, inner.match); }) ||
           std::ranges::any_of(inner.except, [&](const Tests& own) { return covers(own, hole); });
  });
}

/// Drops the values that cannot occur where `known` holds. False if none is left.
bool SetAlgebra::narrow(Test& test, const Tests& known) {
  for (const Test& other : known) {
    if (&other == &test || !comparable(test, other)) continue;
    std::erase_if(test.values, [&](const auto& v) { return excludes(other, test.syntax, v); });
  }
  return !test.values.empty();
}

bool SetAlgebra::simplify_match(Tests& match) {
  if (!std::ranges::all_of(match, [&](Test& test) { return narrow(test, match); })) return false;
  for (size_t i = match.size(); i-- > 0;) {
    const auto implies = [&](const Test& t) { return &t != &match[i] && covers(match[i], t); };
    if (std::ranges::any_of(match, implies)) match.erase(match.begin() + i);
  }
  std::ranges::sort(match);
  return true;
}

bool SetAlgebra::simplify_exceptions(Term& term) {
  std::vector<Tests> kept;
  for (Tests& tests : term.except) {
    if (!std::ranges::all_of(tests, [&](Test& test) { return narrow(test, term.match); })) continue;
    std::erase_if(tests, [&](const Test& wide) {
      return std::ranges::any_of(term.match, [&](const Test& t) { return covers(wide, t); });
    });
    if (tests.empty()) return false;
    kept.push_back(std::move(tests));
  }
  join_exceptions(kept);
  term.except.clear();
  for (Tests& tests : kept) {
    if (std::ranges::any_of(term.except, [&](const Tests& wide) { return covers(wide, tests); }))
      continue;
    for (Test& test : term.match) {
      if (tests.size() > 1 || !comparable(test, tests[0])) continue;
      std::erase_if(test.values, [&](const auto& v) { return covers(tests[0], test.syntax, v); });
      if (test.values.empty()) return false;
    }
    term.except.push_back(std::move(tests));
  }
  return true;
}

void SetAlgebra::add(RequestSet& set, Term term) {
  budget_.spend(weight(term));
  if (simplify_match(term.match) && simplify_exceptions(term)) set.push_back(std::move(term));
}

/// Widens `term` with requests of `other`. True if it then has them all.
bool SetAlgebra::absorb(Term& term, const Term& other) {
  budget_.spend(weight(term) + weight(other));
  if (join_terms(term, other)) return true;
  for (size_t i = term.except.size(); i-- > 0;) {
    Term hole = term;
    hole.match.insert(hole.match.end(), term.except[i].begin(), term.except[i].end());
    hole.except.erase(hole.except.begin() + i);
    budget_.spend(weight(hole));
    if (covers(other, hole)) term.except.erase(term.except.begin() + i);
  }
  return covers(term, other);
}

RequestSet SetAlgebra::tidy(RequestSet set) {
  if (set.size() > max_tidied_terms) return set;
  for (size_t i = 0; i < set.size(); ++i) {
    for (size_t j = set.size(); j-- > 0;) {
      if (i == j || !absorb(set[i], set[j])) continue;
      set.erase(set.begin() + j);
      if (j < i) --i;
    }
  }
  return set;
}

RequestSet SetAlgebra::both(const RequestSet& a, const RequestSet& b) {
  RequestSet common;
  for (const Term& left : a) {
    for (const Term& right : b) {
      Term term = left;
      term.match.insert(term.match.end(), right.match.begin(), right.match.end());
      term.except.insert(term.except.end(), right.except.begin(), right.except.end());
      add(common, std::move(term));
    }
  }
  return tidy(std::move(common));
}

RequestSet SetAlgebra::either(RequestSet a, const RequestSet& b) {
  if (b.empty()) return a;
  for (const Term& term : b) budget_.spend(weight(term));
  a.insert(a.end(), b.begin(), b.end());
  return tidy(std::move(a));
}

RequestSet SetAlgebra::minus(RequestSet a, const RequestSet& b) {
  for (const Term& taken : b) {
    RequestSet rest;
    if (!taken.match.empty()) rest.push_back({.except = {taken.match}});
    for (const Tests& tests : taken.except) rest.push_back({.match = tests});
    a = both(a, rest);
  }
  return a;
}

RequestSet SetAlgebra::linear(const RequestSet& set) {
  const auto looks_ahead = [](const std::string& v) { return v.find("(?!") != std::string::npos; };
  const auto is_linear = [&](const Test& test) {
    return test.syntax != Syntax::regex || std::ranges::none_of(test.values, looks_ahead);
  };
  const auto are_linear = [&](const Tests& t) { return std::ranges::all_of(t, is_linear); };
  const auto spelled = [&](const Tests& tests) {
    RequestSet all = every_request();
    for (const Test& test : tests) {
      RequestSet any = is_linear(test) ? passing(test) : RequestSet();
      for (size_t i = 0; !is_linear(test) && i < test.values.size(); ++i) {
        const LinearRegex parts = without_look_ahead(test.values[i]);
        any.push_back(Term()
                          .require({test.field, test.name, test.syntax, {parts.wanted}})
                          .exclude({test.field, test.name, test.syntax, parts.unwanted}));
      }
      all = both(all, any);
    }
    return all;
  };
  RequestSet result;
  for (const Term& term : set) {
    RequestSet terms{term};
    if (!are_linear(term.match) || !std::ranges::all_of(term.except, are_linear)) {
      terms = spelled(term.match);
      for (const Tests& tests : term.except) terms = minus(terms, spelled(tests));
    }
    result.insert(result.end(), terms.begin(), terms.end());
  }
  return result;
}

}  // namespace headgate::import
