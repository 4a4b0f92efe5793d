#include "text.hpp"

#include <algorithm>

#include "headgate/base/ascii.hpp"

namespace headgate::import {
namespace {

bool is_name_character(char c) {
  return c == '_' || base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z');
}

/// nginx ignores the case of a name. A cookie or parameter is best given as its clients spell it.
std::string variable_name(std::string_view written) {
  std::string name = base::to_lower(written);
  if (name.starts_with("cookie_") || name.starts_with("arg_"))
    return name.substr(0, name.find('_')).append(written.substr(name.find('_')));
  if (name == "document_uri") return "uri";
  if (name == "query_string") return "args";
  if (name == "content_type" || name == "content_length") return "http_" + name;
  return name;
}

}  // namespace

Text parse_text(std::string_view text) {
  Text pieces;
  while (!text.empty()) {
    size_t size = std::min(text.find('$'), text.size());
    if (size > 0) {
      pieces.push_back({false, std::string(text.substr(0, size))});
    } else {
      const bool braced = text.starts_with("${");
      text.remove_prefix(braced ? 2 : 1);
      size = std::ranges::find_if_not(text, is_name_character) - text.begin();
      if (size > 0 && !braced && base::is_digit(text.front())) size = 1;
      pieces.push_back({true, variable_name(text.substr(0, size))});
      if (braced && size < text.size()) ++size;
    }
    text.remove_prefix(size);
  }
  return pieces;
}

void append(Text& text, const Text& more) {
  for (const Piece& piece : more) {
    if (!piece.is_variable && !text.empty() && !text.back().is_variable) {
      text.back().text += piece.text;
    } else if (piece.is_variable || !piece.text.empty()) {
      text.push_back(piece);
    }
  }
}

}  // namespace headgate::import
