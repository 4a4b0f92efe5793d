#pragma once

#include <string>
#include <vector>

#include "region.hpp"
#include "site.hpp"

namespace headgate::import {

/// A zone's key expression in Headgate's terms.
struct ZoneKey {
  std::vector<std::string> parts;  ///< Empty: it has no equal, and a caveat says why.
  std::string missing_key;         ///< Empty where the key cannot be missing.
  bool per_server = false;         ///< $server_name, which takes one rule for each server.

  /// From a `map` that makes the key empty for some requests: a field of `match`, and the values
  /// that are limited or, if `filter_excepts`, those that are not.
  std::string filter_field;
  std::vector<std::string> filter_values;
  bool filter_excepts = false;

  Caveats caveats;
};

ZoneKey translate_key(const Directive& zone, const Site& site);

}  // namespace headgate::import
