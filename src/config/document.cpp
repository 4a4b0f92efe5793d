#include "document.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

[[noreturn]] void refuse_document(const std::string& file, int line, std::string_view cause) {
  throw base::BadInput(fmt::format("{}:{}: {}", file, line, cause));
}

std::string too_deep() { return fmt::format("nested deeper than the limit of {}", max_nesting); }
std::string too_many() { return fmt::format("more than the limit of {} values", max_values); }

/// yaml-cpp queues every token of a bracketed collection before it reports the first, so these
/// are bounded beforehand. The slack is for unpaired brackets in strings and comments.
void check_brackets(std::string_view yaml, const std::string& file) {
  constexpr size_t slack = 10'000;
  size_t open = 0;
  size_t values = 0;
  int line = 1;
  for (const char c : yaml) {
    if (c == '\n') ++line;
    if ((c == '[' || c == '{') && ++open > slack) refuse_document(file, line, too_deep());
    if ((c == ']' || c == '}') && open > 0) --open;
    if (c == ',' && ++values > max_values) refuse_document(file, line, too_many());
  }
}

/// Builds the nodes from the parser's events, which unlike its own tree show aliases as such.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::deque<YamlNode>& nodes, const std::string& file) : nodes_(nodes), file_(file) {}

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    open(YamlNode::Kind::null, mark, {}, anchor);
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    open(YamlNode::Kind::scalar, mark, tag, anchor).text = text;
    size_.bytes += text.size();
    close();
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(YamlNode::Kind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(YamlNode::Kind::mapping, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) refuse(mark, "an alias cannot stand inside what it names");
    size_.values += found->second.size.values;
    size_.bytes += found->second.size.bytes;
    if (size_.values > max_values || size_.bytes > max_file_bytes) {
      refuse(mark, fmt::format("aliases expand to more than the limit of {} values or {} MiB",
                               max_values, max_file_bytes >> 20));
    }
    open_.back().node->children.push_back(found->second.node);
  }

 private:
  struct Size {
    size_t values = 0;
    size_t bytes = 0;
  };
  struct Entry {
    YamlNode* node;
    YAML::anchor_t anchor;
    Size size;  // While open, the document's size before the node; afterwards, the node's own.
  };

  [[noreturn]] void refuse(const YAML::Mark& mark, std::string_view cause) const {
    refuse_document(file_, mark.line + 1, cause);
  }

  YamlNode& open(YamlNode::Kind kind, const YAML::Mark& mark, std::string_view tag,
                 YAML::anchor_t anchor) {
    if (open_.size() > max_nesting) refuse(mark, too_deep());
    if (size_.values >= max_values) refuse(mark, too_many());
    if (tag.size() > 1 && tag.front() == '!') {
      refuse(mark, "a leading ! makes a YAML tag, and none is known; put the value in quotes");
    }
    YamlNode& node = nodes_.emplace_back(YamlNode{.kind = kind, .line = mark.line + 1});
    if (!open_.empty()) open_.back().node->children.push_back(&node);
    open_.push_back({&node, anchor, size_});
    ++size_.values;
    return node;
  }

  void close() {
    Entry entry = open_.back();
    open_.pop_back();
    entry.size = {size_.values - entry.size.values, size_.bytes - entry.size.bytes};
    if (entry.anchor != YAML::NullAnchor) anchored_.emplace(entry.anchor, entry);
  }

  std::deque<YamlNode>& nodes_;
  const std::string& file_;
  std::vector<Entry> open_;
  std::map<YAML::anchor_t, Entry> anchored_;
  Size size_;
};

/// A lone CR is a line break in YAML, but not to yaml-cpp, whose comments would run past it.
std::string with_known_line_breaks(std::string_view yaml) {
  std::string text(yaml);
  for (size_t at = text.find('\r'); at != text.npos; at = text.find('\r', at + 1)) {
    // In UTF-16 a zero byte follows.
    if (at + 1 == text.size() || (text[at + 1] != '\n' && text[at + 1] != '\0')) text[at] = '\n';
  }
  return text;
}

std::string_view syntax_hint(std::string_view message) {
  const auto says = [&](std::string_view word) { return message.find(word) != message.npos; };
  if (says("anchor") || says("alias")) return "put a value that starts with * or & in quotes";
  if (says("escape")) return "put a value with backslashes in single quotes";
  return "check the brackets and the indentation (plain spaces, not tabs or no-break spaces), and "
         "put a value with any of "
         "[ ] { } , or \": \" in quotes";
}

}  // namespace

Document::Document(std::string_view yaml, const std::string& file) {
  if (yaml.size() > max_file_bytes) {
    throw base::BadInput(
        fmt::format("{}: larger than the limit of {} MiB", file, max_file_bytes >> 20));
  }
  check_brackets(yaml, file);
  std::istringstream input(with_known_line_breaks(yaml));
  try {
    YAML::Parser parser(input);
    TreeBuilder builder(nodes_, file);
    if (!parser.HandleNextDocument(builder)) nodes_.emplace_back();
    // A final "---" opens an empty document, which is harmless. Anything else would be lost.
    std::deque<YamlNode> rest;
    TreeBuilder rest_builder(rest, file);
    if (parser.HandleNextDocument(rest_builder) &&
        (rest.front().kind != YamlNode::Kind::null || parser.HandleNextDocument(rest_builder))) {
      refuse_document(file, rest.front().line,
                      "a second YAML document starts here; remove the --- or mend the indentation");
    }
  } catch (const YAML::Exception& error) {
    refuse_document(file, std::max(error.mark.line + 1, 1),
                    fmt::format("not YAML: {}; {}", excerpt(error.msg), syntax_hint(error.msg)));
  }
}

}  // namespace headgate::config
