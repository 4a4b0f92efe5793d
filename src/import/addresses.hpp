#pragma once

#include <string>
#include <vector>

#include "directive.hpp"
#include "headgate/base/address.hpp"
#include "request_set.hpp"

// Addresses as `geo` and `map` write them.
namespace headgate::import {

/// The addresses in `networks`, but for those in `holes`, get `value`.
struct GeoLayer {
  std::string value;
  std::vector<base::Prefix> networks;
  std::vector<base::Prefix> holes;
};

/// Layers that do not overlap. The first is the default's, and has every address for its networks.
/// Throws Untranslatable.
std::vector<GeoLayer> read_geo(const Directive& geo, Caveats& caveats);

Test client_in(const std::vector<base::Prefix>& networks);

/// Regexes for a text that is an IPv4 address of these networks.
std::vector<std::string> address_regexes(const std::vector<base::Prefix>& networks);

/// The clients whose address, as text, matches one of the patterns.
RequestSet clients_spelled(Syntax syntax, const std::vector<std::string>& patterns, bool meets_ipv6,
                           SetAlgebra& sets, Caveats& caveats);

}  // namespace headgate::import
