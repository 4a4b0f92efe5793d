#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace headgate::test {

/// Takes the result of a check, and ends the run with it unless it is empty.
inline void abort_if_broken(std::string_view promise) {
  if (promise.empty()) return;
  std::fprintf(stderr, "broken: %.*s\n", static_cast<int>(promise.size()), promise.data());
  std::abort();
}

}  // namespace headgate::test
