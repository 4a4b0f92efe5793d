#include "regex_set.hpp"

#include <hs.h>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::policy {
namespace {

[[noreturn]] void refuse_regex(const RegexSet::Pattern& pattern, std::string_view cause) {
  if (cause.ends_with('.')) cause.remove_suffix(1);
  throw base::BadInput(
      pattern.place + ": path_regex \"" + base::printable(pattern.text.substr(0, 80)) +
      "\": " + base::printable(cause) + "; write PCRE without back-references or look-around");
}

}  // namespace

RegexSet::RegexSet(std::span<const Pattern> patterns, uint32_t groups) : groups_(groups) {
  if (patterns.empty()) return;
  if (hs_valid_platform() != HS_SUCCESS) {
    throw base::Failure(patterns.front().place +
                        ": path_regex needs vector instructions that this CPU lacks; use path");
  }
  std::vector<const char*> texts;
  std::vector<unsigned> ids;
  for (const Pattern& pattern : patterns) {
    if (pattern.text.find('\0') != std::string::npos) refuse_regex(pattern, "it holds a zero byte");
    texts.push_back(pattern.text.c_str());
    ids.push_back(pattern.group);
  }
  // A decoded path may hold a newline, which must not hide what follows it from ".*".
  const std::vector<unsigned> flags(patterns.size(),
                                    HS_FLAG_DOTALL | HS_FLAG_SINGLEMATCH | HS_FLAG_ALLOWEMPTY);
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (hs_compile_multi(texts.data(), flags.data(), ids.data(), texts.size(), HS_MODE_BLOCK, nullptr,
                       &database, &error) != HS_SUCCESS) {
    const std::shared_ptr<hs_compile_error_t> owner(error, hs_free_compile_error);
    refuse_regex(patterns[error->expression < 0 ? 0 : error->expression], error->message);
  }
  database_.reset(database, hs_free_database);
}

RegexScanner::RegexScanner(const RegexSet& set) : database_(set.database_), is_found_(set.groups_) {
  if (!database_) return;
  found_.reserve(set.groups_);
  hs_scratch_t* scratch = nullptr;
  if (hs_alloc_scratch(database_.get(), &scratch) != HS_SUCCESS) {
    throw base::Failure("no memory to match path_regex; use fewer expressions");
  }
  scratch_.reset(scratch, hs_free_scratch);
}

void RegexScanner::scan(std::string_view text) {
  for (const uint32_t group : found_) is_found_[group] = false;
  found_.clear();
  const auto on_match = [](unsigned group, unsigned long long, unsigned long long, unsigned,
                           void* context) {
    auto& self = *static_cast<RegexScanner*>(context);
    if (!self.is_found_[group]) self.found_.push_back(group);
    self.is_found_[group] = true;
    return 0;
  };
  hs_scan(database_.get(), text.empty() ? "" : text.data(), text.size(), 0, scratch_.get(),
          on_match, this);
}

}  // namespace headgate::policy
