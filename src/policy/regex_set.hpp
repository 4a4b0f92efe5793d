#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct hs_database;
struct hs_scratch;

namespace headgate::policy {

/// Regular expressions that Vectorscan finds all at once, in linear time.
class RegexSet {
 public:
  struct Pattern {
    std::string text;
    std::string place;  ///< For the message if it does not compile.
    uint32_t group = 0;
  };

  RegexSet() = default;
  /// Throws base::BadInput.
  RegexSet(std::span<const Pattern> patterns, uint32_t groups);

 private:
  friend class RegexScanner;
  std::shared_ptr<hs_database> database_;
  uint32_t groups_ = 0;
};

/// One thread's use of a set. Only its construction allocates.
class RegexScanner {
 public:
  explicit RegexScanner(const RegexSet& set);

  /// Finds the groups with a pattern that occurs anywhere in the text.
  void scan(std::string_view text);
  [[nodiscard]] std::span<const uint32_t> found() const { return found_; }
  [[nodiscard]] bool has_found(uint32_t group) const { return is_found_[group]; }

 private:
  std::shared_ptr<hs_database> database_;
  std::shared_ptr<hs_scratch> scratch_;
  std::vector<uint32_t> found_;
  std::vector<bool> is_found_;
};

}  // namespace headgate::policy
