#include "key_list.hpp"

#include <fmt/format.h>

#include <string_view>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::ctl {

std::optional<std::string> KeyList::next() {
  constexpr size_t longest = 8192;
  const auto fault = [&](const char* cause) {
    return base::BadInput(fmt::format("{}:{}: {}", base::printable(name_), line_, cause));
  };
  while (input_.peek() != EOF) {
    ++line_;
    std::string text;
    int byte = input_.get();
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = input_.get()) {
      if (byte == 0) throw fault("a zero byte, as in UTF-16; save the file as UTF-8");
      if (text.size() == longest) throw fault("over 8,192 bytes; give one key on each line");
      text += static_cast<char>(byte);
    }
    if (byte == '\r' && input_.peek() == '\n') input_.get();
    std::string_view key = text;
    if (key.starts_with("\xef\xbb\xbf")) key.remove_prefix(3);
    if (key = base::trim(key); !key.empty()) return std::string(key);
  }
  if (input_.bad())
    throw base::BadInput(base::printable(name_) +
                         ": cannot be read; name a file with one key on each line");
  return std::nullopt;
}

}  // namespace headgate::ctl
