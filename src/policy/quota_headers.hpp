#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/config/config.hpp"
#include "headgate/policy/decision.hpp"

namespace headgate::policy {

/// What a reply says of a rule.
struct QuotaText {
  std::string rule;
  std::vector<config::Rate> rates;  ///< The list of the rule or plan. Empty for a missing key.
  size_t described = 0;             ///< Which of them the numbers are about.
  bool by_token = false;
  bool operator==(const QuotaText&) const = default;
};

/// The header lines for one limit, compiled to fixed text with holes for the numbers.
class QuotaHeaders {
 public:
  /// What write() needs room for. It may scribble beyond the end that it returns.
  static constexpr size_t max_bytes = 2304;

  QuotaHeaders(const QuotaText& quota, const std::vector<config::Response::Dialect>& dialects);

  /// Leaves out the fields that `response_head` has.
  char* write(const Reply& reply, std::string_view response_head, char* out) const;

  /// The names of all the fields, joined by commas.
  static std::string names(const std::vector<config::Response::Dialect>& dialects, bool has_lists);

 private:
  enum class Hole : uint8_t { remaining, reset, month, none };

  /// A run of `text_`, and the number that follows it.
  struct Piece {
    uint16_t start = 0;
    uint16_t size = 0;
    Hole hole = Hole::none;
  };

  void add(std::string_view text, Hole hole = Hole::none);
  void add_policy(const QuotaText& quota, bool has_labels);

  std::string text_;
  std::vector<Piece> pieces_;
  bool has_month_ = false;
};

}  // namespace headgate::policy
