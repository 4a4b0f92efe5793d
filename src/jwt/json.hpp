#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace headgate::jwt {

using Json = nlohmann::json;

/// Null if there is none, or `object` is no object.
inline const Json* member(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() ? nullptr : &*found;
}

/// Empty unless it is a string.
inline std::string_view text_member(const Json& object, std::string_view name) {
  const Json* value = member(object, name);
  if (value == nullptr || !value->is_string()) return {};
  return value->get_ref<const std::string&>();
}

}  // namespace headgate::jwt
