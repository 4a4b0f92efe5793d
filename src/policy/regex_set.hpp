#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct hs_database;
struct hs_scratch;

namespace headgate::policy {

/// Some regular expressions of which any one will do, and the part of a request that they search.
struct RegexGroup {
  uint32_t input = 0;
  uint32_t id = 0;
};

/// All regular expressions of a configuration. Vectorscan finds those that search the same input
/// all at once, in linear time.
class RegexSet {
 public:
  /// `input` names what is searched, as in "path_regex". `place` is for messages.
  RegexGroup add(const std::string& input, std::span<const std::string> patterns,
                 const std::string& place);
  /// After the last add(). Throws base::BadInput.
  void compile();

 private:
  friend class RegexScanner;

  struct Pattern {
    std::string text;
    std::string place;
    uint32_t group = 0;
  };
  struct Input {
    uint32_t index = 0;
    std::vector<Pattern> patterns;
  };

  static std::shared_ptr<hs_database> compile(const std::string& input,
                                              std::span<const Pattern> patterns);

  std::map<std::string, Input> inputs_;
  std::vector<std::shared_ptr<hs_database>> databases_;  // By input.
  uint32_t groups_ = 0;
};

/// One thread's use of a set, which must outlive it. Only its construction allocates.
class RegexScanner {
 public:
  explicit RegexScanner(const RegexSet& set);

  /// True once for each `turn`, which stands for a request. The caller then scans the input's
  /// texts.
  bool begin(uint32_t input, uint64_t turn);
  /// Finds the groups with a pattern that occurs anywhere in the text.
  void scan(uint32_t input, std::string_view text);

  [[nodiscard]] std::span<const uint32_t> found(uint32_t input) const {
    return inputs_[input].found;
  }
  [[nodiscard]] bool is_in_any_text(RegexGroup group) const { return finds_[group.id] != 0; }
  [[nodiscard]] bool is_in_every_text(RegexGroup group) const {
    return finds_[group.id] == inputs_[group.input].texts;
  }

 private:
  struct Input {
    const hs_database* database = nullptr;
    std::vector<uint32_t> found;
    uint64_t turn = 0;
    uint32_t texts = 0;
  };

  std::shared_ptr<hs_scratch> scratch_;
  std::vector<Input> inputs_;
  std::vector<uint32_t> finds_;  // By group: in how many texts.
  Input* scanning_ = nullptr;
};

}  // namespace headgate::policy
