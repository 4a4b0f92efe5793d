#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "budget.hpp"
#include "regex.hpp"

// Sets of requests, in the form that `match` and `except` can spell.
namespace headgate::import {

enum class Field : uint8_t { port, host, method, path, target, query, cookie, header, client };

enum class Syntax : uint8_t {
  literal,  ///< In a host or path, one * is any run of characters. For a client, a prefix.
  word,     ///< The whole value, in any letter case. Held in lower case.
  regex,
};

/// Holds if the field has any of the values.
struct Test {
  Field field = Field::path;
  std::string name;  ///< Of the header, cookie or query parameter.
  Syntax syntax = Syntax::literal;
  std::vector<std::string> values;
  friend auto operator<=>(const Test&, const Test&) = default;
};

/// Holds if all of them do.
using Tests = std::vector<Test>;

struct Term {
  Tests match;
  std::vector<Tests> except;
  friend auto operator<=>(const Term&, const Term&) = default;

  /// Each does nothing for a test without values.
  Term& require(Test test);
  Term& exclude(Test test);
};

/// The requests that any term covers.
using RequestSet = std::vector<Term>;

inline RequestSet every_request() { return {Term{}}; }
inline bool is_every_request(const RequestSet& set) { return set.size() == 1 && set[0] == Term{}; }
RequestSet passing(Test test);
size_t count_values(const RequestSet& set);

/// Leaves out of `set` the tests that only repeat `fact`.
RequestSet assuming(RequestSet set, const Term& fact);

/// Set operations. They leave out what they can prove to be redundant, so a result that is not
/// empty may still hold no request.
class SetAlgebra {
 public:
  explicit SetAlgebra(Budget& budget) : budget_(budget) {}

  RequestSet both(const RequestSet& a, const RequestSet& b);
  RequestSet either(RequestSet a, const RequestSet& b);
  RequestSet minus(RequestSet a, const RequestSet& b);
  /// The same set, with regexes that a rule can run.
  RequestSet linear(const RequestSet& set);

  const Regex& regex(const std::string& pattern);
  Budget& budget() { return budget_; }

 private:
  bool covers(const Test& outer, Syntax syntax, const std::string& value);
  bool covers(const Test& outer, const Test& inner);
  bool covers(const Tests& outer, const Tests& inner);
  bool covers(const Term& outer, const Term& inner);
  bool excludes(const Test& test, Syntax syntax, const std::string& value);
  bool narrow(Test& test, const Tests& known);
  bool simplify_match(Tests& match);
  bool simplify_exceptions(Term& term);
  void add(RequestSet& set, Term term);
  bool absorb(Term& term, const Term& other);
  RequestSet tidy(RequestSet set);

  Budget& budget_;
  std::map<std::string, Regex> regexes_;
};

}  // namespace headgate::import
