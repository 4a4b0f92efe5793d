#include "lexer.hpp"

#include <fmt/core.h>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::import {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

}  // namespace

Lexer::Lexer(std::string_view text, const std::string& file) : rest_(text), file_(file) {
  if (rest_.find('\0') != rest_.npos)
    fail(1, "not UTF-8 text; give nginx.conf or the output of nginx -T");
}

void Lexer::fail(int line, std::string_view cause) const {
  throw base::BadInput(fmt::format("{}:{}: {}", base::printable(file_), line, cause));
}

char Lexer::take() {
  const char c = rest_.front();
  rest_.remove_prefix(1);
  if (c == '\n') ++line_;
  return c;
}

void Lexer::skip_past(std::string_view end) {
  while (!rest_.empty() && !rest_.starts_with(end)) take();
  for (size_t i = 0; i < end.size() && !rest_.empty(); ++i) take();
}

/// A backslash before any other character stays, as regular expressions need.
void Lexer::take_character(std::string& word) {
  constexpr std::string_view written = "\"'\\trn";
  constexpr std::string_view meant = "\"'\\\t\r\n";
  word += take();
  if (word.back() != '\\' || rest_.empty()) return;
  const char escaped = take();
  if (const size_t known = written.find(escaped); known != written.npos) {
    word.back() = meant[known];
  } else {
    word += escaped;
  }
}

std::string Lexer::quoted_word() {
  const int first_line = line_;
  const char quote = take();
  std::string word;
  while (!rest_.starts_with(quote)) {
    if (rest_.empty()) fail(first_line, "this quote is never closed");
    take_character(word);
  }
  take();
  return word;
}

/// Neither "#" nor "}" ends a word, and nor does the "{" of "${name}".
std::string Lexer::bare_word() {
  std::string word;
  while (!rest_.empty() && !is_blank(rest_.front()) && rest_.front() != ';' &&
         (rest_.front() != '{' || word.ends_with('$'))) {
    take_character(word);
  }
  return word;
}

Token Lexer::next() {
  while (!rest_.empty()) {
    const char c = rest_.front();
    const int line = line_;
    if (c == '"' || c == '\'') return {Token::Kind::word, line, quoted_word()};
    if (!is_blank(c) && c != '#' && c != ';' && c != '{' && c != '}') {
      return {Token::Kind::word, line, bare_word()};
    }
    take();
    if (c == '#') skip_past("\n");
    if (c == ';') return {Token::Kind::semicolon, line};
    if (c == '{') return {Token::Kind::open, line};
    if (c == '}') return {Token::Kind::close, line};
  }
  return {Token::Kind::end, line_};
}

void Lexer::skip_lua() {
  const int first_line = line_;
  for (size_t depth = 1; depth > 0;) {
    if (rest_.empty()) fail(first_line, "this block is never closed; add its }");
    if (rest_.starts_with("[[") || rest_.starts_with("--[[")) {
      skip_past("]]");
    } else if (rest_.starts_with("--")) {
      skip_past("\n");
    } else if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      quoted_word();
    } else if (const char c = take(); c == '{') {
      ++depth;
    } else if (c == '}') {
      --depth;
    }
  }
}

}  // namespace headgate::import
