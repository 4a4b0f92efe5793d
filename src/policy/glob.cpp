#include "glob.hpp"

namespace headgate::policy {
namespace {

std::vector<uint32_t> borders_of(std::string_view text) {
  std::vector<uint32_t> border(text.size());
  uint32_t size = 0;
  for (size_t at = 1; at < text.size(); ++at) {
    while (size > 0 && text[at] != text[size]) size = border[size - 1];
    if (text[at] == text[size]) ++size;
    border[at] = size;
  }
  return border;
}

}  // namespace

Glob::Glob(std::string_view text) : has_star_(text.find('*') != std::string_view::npos) {
  size_t star = text.find('*');
  first_ = text.substr(0, star);
  if (!has_star_) return;
  for (size_t next = 0; (next = text.find('*', star + 1)) != std::string::npos; star = next) {
    const std::string piece(text.substr(star + 1, next - star - 1));
    if (!piece.empty()) middle_.push_back({piece, borders_of(piece)});
  }
  last_ = text.substr(star + 1);
}

bool Glob::matches(std::string_view text) const {
  if (!has_star_) return text == first_;
  if (text.size() < first_.size() + last_.size()) return false;
  if (!text.starts_with(first_) || !text.ends_with(last_)) return false;
  text.remove_prefix(first_.size());
  text.remove_suffix(last_.size());
  // The earliest occurrence leaves the most for the later pieces, so nothing is ever retried.
  for (const Piece& piece : middle_) {
    if (!skip_past(piece, text)) return false;
  }
  return true;
}

bool Glob::skip_past(const Piece& piece, std::string_view& text) {
  size_t matched = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    while (matched > 0 && c != piece.text[matched]) matched = piece.border[matched - 1];
    if (c == piece.text[matched]) ++matched;
    if (matched == piece.text.size()) {
      text.remove_prefix(at + 1);
      return true;
    }
  }
  return false;
}

}  // namespace headgate::policy
