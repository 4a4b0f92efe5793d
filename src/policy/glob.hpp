#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headgate::policy {

/// A pattern in which * is any run of characters. Matching takes time linear in the text.
class Glob {
 public:
  explicit Glob(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view text) const;

 private:
  /// The text between two stars, with its Knuth-Morris-Pratt table.
  struct Piece {
    std::string text;
    std::vector<uint32_t> border;
  };

  /// Drops the text up to the end of the piece's first occurrence. False if there is none.
  static bool skip_past(const Piece& piece, std::string_view& text);

  bool has_star_;
  std::string first_;
  std::string last_;
  std::vector<Piece> middle_;
};

}  // namespace headgate::policy
