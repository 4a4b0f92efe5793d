#include "regex_set.hpp"

#include <hs.h>

#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::policy {

RegexGroup RegexSet::add(const std::string& input, std::span<const std::string> patterns,
                         const std::string& place) {
  Input& entry =
      inputs_.try_emplace(input, Input{static_cast<uint32_t>(inputs_.size())}).first->second;
  for (const std::string& text : patterns) entry.patterns.push_back({text, place, groups_});
  return {entry.index, groups_++};
}

void RegexSet::compile() {
  databases_.resize(inputs_.size());
  for (const auto& [name, input] : inputs_) databases_[input.index] = compile(name, input.patterns);
}

std::shared_ptr<hs_database> RegexSet::compile(const std::string& input,
                                               std::span<const Pattern> patterns) {
  if (hs_valid_platform() != HS_SUCCESS) {
    throw base::Failure(patterns.front().place + ": " + base::printable(input) +
                        " needs vector instructions that this CPU lacks; use a pattern with *");
  }
  const auto refusal = [&](const Pattern& pattern, std::string_view cause) {
    if (cause.ends_with('.')) cause.remove_suffix(1);
    return base::BadInput(pattern.place + ": " + base::printable(input) + " \"" +
                          base::printable(pattern.text.substr(0, 80)) +
                          "\": " + base::printable(cause) +
                          "; write PCRE without back-references or look-around");
  };
  std::vector<const char*> texts;
  std::vector<unsigned> ids;
  for (const Pattern& pattern : patterns) {
    if (pattern.text.find('\0') != std::string::npos)
      throw refusal(pattern, "it holds a zero byte");
    texts.push_back(pattern.text.c_str());
    ids.push_back(pattern.group);
  }
  // A decoded path may hold a newline, which must not hide what follows it from ".*". With
  // SINGLEMATCH a group is reported once for each text, however many of its patterns occur.
  const std::vector<unsigned> flags(patterns.size(),
                                    HS_FLAG_DOTALL | HS_FLAG_SINGLEMATCH | HS_FLAG_ALLOWEMPTY);
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(texts.data(), flags.data(), ids.data(), texts.size(), HS_MODE_BLOCK, nullptr,
                       &database, &error) != HS_SUCCESS) {
    const std::shared_ptr<hs_compile_error_t> owner(error, hs_free_compile_error);
    throw refusal(patterns[error->expression < 0 ? 0 : error->expression], error->message);
  }
  return {database, hs_free_database};
}

RegexScanner::RegexScanner(const RegexSet& set) : inputs_(set.inputs_.size()), finds_(set.groups_) {
  hs_scratch_t* scratch = nullptr;
  for (const auto& [name, input] : set.inputs_) {
    Input& own = inputs_[input.index];
    own.database = set.databases_.at(input.index).get();
    own.found.reserve(input.patterns.size());
    // Each call enlarges the one scratch space, and frees it if it fails.
    if (hs_alloc_scratch(own.database, &scratch) != HS_SUCCESS) {
      throw base::Failure("no memory to match regular expressions; use fewer");
    }
  }
  scratch_.reset(scratch, hs_free_scratch);
}

bool RegexScanner::begin(uint32_t input, uint64_t turn) {
  Input& own = inputs_[input];
  if (std::exchange(own.turn, turn) == turn) return false;
  for (const uint32_t group : own.found) finds_[group] = 0;
  own.found.clear();
  own.texts = 0;
  return true;
}

void RegexScanner::scan(uint32_t input, std::string_view text) {
  scanning_ = &inputs_[input];
  ++scanning_->texts;
  const auto on_match = [](unsigned group, unsigned long long, unsigned long long, unsigned,
                           void* context) {
    auto& self = *static_cast<RegexScanner*>(context);
    if (self.finds_[group]++ == 0) self.scanning_->found.push_back(group);
    return 0;
  };
  hs_scan(scanning_->database, text.empty() ? "" : text.data(), text.size(), 0, scratch_.get(),
          on_match, this);
}

}  // namespace headgate::policy
