#pragma once

#include <cstdint>
#include <string>

namespace headgate::base {

/// One result of checking the host or Redis, as `headgate doctor` prints it.
struct Finding {
  enum class Level : uint8_t {
    ok,
    advice,   ///< It works, and could work better.
    warning,  ///< It starts, but some traffic may suffer.
    error,    ///< It will not work.
  };
  Level level = Level::ok;
  std::string topic;   ///< A key of the file, or a word such as "privileges".
  std::string text;    ///< What was seen, in one printable line without secrets.
  std::string remedy;  ///< Empty when ok.
};

}  // namespace headgate::base
