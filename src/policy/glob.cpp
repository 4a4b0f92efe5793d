#include "glob.hpp"

#include <cstring>

namespace headgate::policy {

Glob::Glob(std::string_view text) : has_star_(text.find('*') != std::string_view::npos) {
  size_t star = text.find('*');
  first_ = text.substr(0, star);
  if (!has_star_) return;
  for (size_t next = 0; (next = text.find('*', star + 1)) != std::string::npos; star = next) {
    if (next > star + 1) middle_.emplace_back(text.substr(star + 1, next - star - 1));
  }
  last_ = text.substr(star + 1);
}

bool Glob::matches_around_stars(std::string_view text) const {
  if (text.size() < first_.size() + last_.size()) return false;
  if (!text.starts_with(first_) || !text.ends_with(last_)) return false;
  text.remove_prefix(first_.size());
  text.remove_suffix(last_.size());
  // The earliest occurrence leaves the most for the later pieces, so nothing is ever retried.
  // glibc's memmem() takes linear time, where string_view::find() may take quadratic.
  for (const std::string& piece : middle_) {
    if (text.size() < piece.size()) return false;
    const void* found = memmem(text.data(), text.size(), piece.data(), piece.size());
    if (found == nullptr) return false;
    text.remove_prefix(static_cast<const char*>(found) - text.data() + piece.size());
  }
  return true;
}

}  // namespace headgate::policy
