#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headgate::import {

struct Token {
  enum class Kind : uint8_t { word, semicolon, open, close, end };
  Kind kind = Kind::end;
  int line = 0;
  std::string text;
};

/// Splits text into words where nginx does. Throws base::BadInput.
class Lexer {
 public:
  Lexer(std::string_view text, const std::string& file);

  Token next();
  /// After the "{" of OpenResty's *_by_lua_block, which holds Lua and no directives.
  void skip_lua();
  [[noreturn]] void fail(int line, std::string_view cause) const;

 private:
  char take();
  void skip_past(std::string_view end);
  void take_character(std::string& word);
  std::string quoted_word();
  std::string bare_word();

  std::string_view rest_;
  const std::string& file_;
  int line_ = 1;
};

}  // namespace headgate::import
