#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace headgate::config {

struct YamlNode {
  enum class Kind : uint8_t { null, scalar, list, mapping };
  Kind kind = Kind::null;
  int line = 1;
  std::string text;
  /// A mapping's keys and values alternate, repeated keys included. An alias shares its node.
  std::vector<const YamlNode*> children;
};

/// A YAML document within the bounds on size, nesting and aliases, so that walking it is linear.
class Document {
 public:
  Document(std::string_view yaml, const std::string& file);

  [[nodiscard]] const YamlNode& root() const { return nodes_.front(); }

 private:
  std::deque<YamlNode> nodes_;
};

}  // namespace headgate::config
