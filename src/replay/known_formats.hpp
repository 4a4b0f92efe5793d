#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headgate::replay {

struct KnownFormat {
  std::string_view name;
  std::string description;  ///< For LogFormat. Empty for JSON.
};

/// Where several read a log equally well, the earlier is taken.
std::vector<KnownFormat> known_formats();

}  // namespace headgate::replay
