#pragma once

#include <string>
#include <string_view>

namespace headgate::replay {

/// nginx writes JSON from a template, so its lines are not always valid. This mends what it gets
/// wrong: \xHH without `escape=json`, bytes that are not UTF-8 with it, an unquoted value that is
/// empty, "-" or "000", and a comma after the object. A byte over 127 becomes %HH.
std::string repair_nginx_json(std::string_view line);

}  // namespace headgate::replay
