#include "text.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <vector>

#include "headgate/base/ascii.hpp"

namespace headgate::config {
namespace {

constexpr size_t max_excerpt_bytes = 80;
constexpr size_t max_words_listed = 20;

char folded(char c) { return c == '-' || c == ' ' ? '_' : base::to_lower(c); }

/// Insertions, deletions, substitutions and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before_last(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    std::swap(before_last, last);
    std::swap(last, row);
    row[0] = i + 1;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t substitution = last[j] + (folded(a[i]) == folded(b[j]) ? 0 : 1);
      row[j + 1] = std::min({substitution, last[j + 1] + 1, row[j] + 1});
      if (i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j]) {
        row[j + 1] = std::min(row[j + 1], before_last[j - 1] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string excerpt(std::string_view text) {
  return base::printable(text.substr(0, max_excerpt_bytes)) +
         (text.size() > max_excerpt_bytes ? "..." : "");
}

std::optional<std::string_view> nearest(std::string_view text,
                                        std::span<const std::string_view> words) {
  if (text.size() > max_excerpt_bytes) return std::nullopt;
  std::optional<std::string_view> best;
  size_t least = text.size() / 3 + 2;
  for (const std::string_view word : words) {
    const size_t distance = edit_distance(text, word);
    if (distance < least && distance < word.size()) {
      least = distance;
      best = word;
    }
  }
  if (best || text.size() < 3) return best;
  const auto longer = std::ranges::find_if(words, [&](std::string_view word) {
    return word.starts_with(text) || word.ends_with(text) || text.starts_with(word);
  });
  return longer == words.end() ? std::nullopt : std::optional(*longer);
}

std::string suggestion(std::string_view text, std::span<const std::string_view> words) {
  if (const auto word = nearest(text, words)) return "did you mean \"" + std::string(*word) + "\"?";
  std::string list = "use one of ";
  for (size_t i = 0; i < std::min(words.size(), max_words_listed); ++i) {
    list.append(i == 0 ? "" : ", ").append(words[i]);
  }
  return words.size() > max_words_listed ? list + ", ..." : list;
}

bool same_word(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, folded, folded);
}

bool is_token(std::string_view text) {
  return !text.empty() && is_printable(text) &&
         text.find_first_of(" \"(),/:;<=>?@[\\]{}") == text.npos;
}

bool is_printable(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* at = text.data() + i;
    unsigned char byte = 0;
    if (*at == '%' && i + 2 < text.size() &&
        std::from_chars(at + 1, at + 3, byte, 16).ptr == at + 3) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      decoded += *at;
    }
  }
  return decoded;
}

}  // namespace headgate::config
