#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headgate::policy {

/// A pattern in which * is any run of characters. Matching takes time linear in the text.
class Glob {
 public:
  explicit Glob(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view text) const {
    return has_star_ ? matches_around_stars(text) : text == first_;
  }
  [[nodiscard]] bool is_empty() const { return !has_star_ && first_.empty(); }

 private:
  [[nodiscard]] bool matches_around_stars(std::string_view text) const;

  bool has_star_;
  std::string first_;
  std::string last_;
  std::vector<std::string> middle_;  // The texts between two stars.
};

inline bool any_matches(std::span<const Glob> globs, std::string_view text) {
  return std::ranges::any_of(globs, [&](const Glob& glob) { return glob.matches(text); });
}

}  // namespace headgate::policy
