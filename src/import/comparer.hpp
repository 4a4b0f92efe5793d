#pragma once

#include <optional>
#include <string>
#include <vector>

#include "request_set.hpp"
#include "site.hpp"
#include "text.hpp"

namespace headgate::import {

/// The header, cookie or query parameter that a variable reads, as a test without values.
std::optional<Test> named_field(const std::string& variable, const Site& site);

/// Stands for "$remote_user is not empty", which it is unless the credentials are malformed.
Test sends_basic_credentials();

/// Finds the requests for which a text of nginx's own variables matches. Throws Untranslatable.
class Comparer {
 public:
  Comparer(const Site& site, SetAlgebra& sets, Caveats& caveats)
      : site_(site), sets_(sets), caveats_(caveats) {}

  /// Any of the patterns will do. A literal one has no wildcard.
  RequestSet matching(const Text& text, Syntax syntax, const std::vector<std::string>& patterns);
  RequestSet empty(const Text& text);

 private:
  using Patterns = std::vector<std::string>;

  RequestSet word_in_parts(const Text& text, Syntax syntax, const std::string& word);
  RequestSet regex_in_parts(const Text& text, const std::string& pattern);
  RequestSet by_method(const Text& text, Syntax syntax, const Patterns& patterns);
  RequestSet after_constant(const Text& text, const std::string& pattern);
  RequestSet before_constant(const Text& text, const std::string& pattern);
  RequestSet variable(const std::string& name, Syntax syntax, const Patterns& patterns);
  RequestSet field(const Test& test, Syntax syntax, const Patterns& patterns);
  RequestSet bearer(Syntax syntax, Patterns patterns);
  RequestSet whole_query(Syntax syntax, const Patterns& patterns);

  const Site& site_;
  SetAlgebra& sets_;
  Caveats& caveats_;
};

}  // namespace headgate::import
