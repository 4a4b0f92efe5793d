#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headgate/config/config.hpp"

// Values spelled as a configuration file spells them.
namespace headgate::config {

std::string_view name(Port::Kind kind);
std::string_view name(Ports::OnExit on_exit);
std::string_view name(Tables::OnFull on_full);
std::string_view name(Inspect::Opaque opaque);
std::string_view name(OnFailure on_failure);
std::string_view name(Plans::CountUnknownBy by);
std::string_view name(Response::Dialect dialect);
std::string_view name(KeyPart::Kind kind);
std::string_view name(Count count);
std::string_view name(Action action);
std::string_view name(MissingKey missing_key);
std::string_view name(Algorithm algorithm);
std::string_view name(Scope scope);

std::string to_string(const Rate& rate);                  ///< 100/s, 5/15min, or a bare number.
std::string to_string(const std::vector<Limit>& limits);  ///< Their rates, joined by " and ".
std::string to_string(const KeyPart& part);               ///< ip:24/48, header:x-api-key
std::string to_string(const std::vector<KeyPart>& key);   ///< Its parts, joined by " + ".
std::string to_string(const Endpoint& endpoint);          ///< host:6379, [::1]:6379

}  // namespace headgate::config
