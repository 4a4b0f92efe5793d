#pragma once

#include <compare>
#include <string>
#include <vector>

#include "variables.hpp"

namespace headgate::import {

/// One form that a zone's key takes. It needs a rule of its own.
struct KeyForm {
  Text text;  ///< Requests share a count only if they agree in this.
  std::vector<std::string> parts;
  std::string missing_key;  ///< Empty where no part can be missing.
  friend auto operator<=>(const KeyForm&, const KeyForm&) = default;
};

/// A zone's key expression in Headgate's terms.
struct ZoneKey {
  std::vector<std::pair<KeyForm, RequestSet>> forms;
  RequestSet empty;      ///< The requests that nginx does not count.
  std::string obstacle;  ///< Why there is no translation, if there is none.
  Caveats caveats;
  std::set<std::string> variables;  ///< Those of nginx's own that it depends on.
  friend auto operator<=>(const ZoneKey&, const ZoneKey&) = default;
};

ZoneKey translate_key(const Directive& zone, const Site& site, Assignments past,
                      VariableResolver& resolver, SetAlgebra& sets);

}  // namespace headgate::import
