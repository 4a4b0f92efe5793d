#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace headgate::import {

/// A regular expression, run by the library that nginx runs it with. `~*` is a leading "(?i)".
class Regex {
 public:
  enum class Matches : uint8_t { none, some, all };

  /// One that does not compile finds nothing.
  explicit Regex(const std::string& pattern);

  [[nodiscard]] bool finds(std::string_view text) const;
  /// How many of the texts that start with `prefix` it matches. `some` also stands for "not sure".
  [[nodiscard]] Matches starting_with(std::string_view prefix) const;
  [[nodiscard]] bool is_anchored() const;
  [[nodiscard]] bool has_group(const std::string& name) const;

 private:
  [[nodiscard]] int run(std::string_view text, uint32_t options) const;

  std::shared_ptr<pcre2_real_code_8> code_;
};

/// A pattern cut between its top-level elements, such as `a`, `[0-9]+`, `(b|c)` and `|`.
struct RegexParts {
  explicit RegexParts(std::string_view pattern);

  [[nodiscard]] std::string join(size_t from, size_t to) const;
  [[nodiscard]] bool has_alternatives() const;

  std::string flags;  ///< "(?i)" or nothing.
  std::vector<std::string> elements;
};

/// In an outline, whatever is not literal text.
constexpr char any_text = '\0';

/// The forms that a match can take: `/(a|b)/\d+\.php` has "/a/\0.php" and "/b/\0.php".
std::vector<std::string> outlines(std::string_view pattern);

/// A pattern that matches this text, wherever it stands.
std::string regex_quoted(std::string_view text);

/// A pattern without look-ahead: it matches where `wanted` does and none of `unwanted`.
struct LinearRegex {
  std::string wanted;
  std::vector<std::string> unwanted;
};

/// Takes out each `(?!...)` that stands at a fixed distance from the start, and one for plain
/// text at the end.
LinearRegex without_look_ahead(const std::string& pattern);

/// Why a rule cannot use this pattern, even without_look_ahead().
std::optional<std::string> regex_obstacle(const std::string& pattern);

}  // namespace headgate::import
