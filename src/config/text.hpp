#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace headgate::config {

/// Input as a message may show it: printable, and cut short if it is long.
std::string excerpt(std::string_view text);

/// The word that `text` is most likely a slip for, if any is close.
std::optional<std::string_view> nearest(std::string_view text,
                                        std::span<const std::string_view> words);

/// `did you mean "x"?`, or else the words to choose from.
std::string suggestion(std::string_view text, std::span<const std::string_view> words);

/// Equal but for letter case and for the choice among "_", "-" and " ".
bool same_word(std::string_view a, std::string_view b);

/// RFC 9110 §5.6.2: what a method, a header's name or a cookie's name is made of.
bool is_token(std::string_view text);

bool is_printable(std::string_view text);

/// A "%" without two hex digits stands for itself.
std::string percent_decoded(std::string_view text);

}  // namespace headgate::config
