#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "document.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/config.hpp"
#include "spellings.hpp"

namespace headgate::config {

/// A node and its place. Each reader throws base::BadInput that names the place.
class Value {
 public:
  Value(const YamlNode& root, const std::string& file)
      : node_(&root), file_(&file), line_(root.line) {}

  /// "edge.yaml:14: rules[1].limit: " and the message.
  [[nodiscard]] std::string located(std::string_view message) const;
  [[noreturn]] void fail(std::string_view cause) const;
  /// Also quotes the value as written, which never shows what ${NAME} stands for.
  [[noreturn]] void reject(std::string_view cause) const;

  /// The same value, but neither it nor what it holds is quoted in a message.
  [[nodiscard]] Value secret() const;

  [[nodiscard]] int line() const { return line_; }
  [[nodiscard]] bool is_null() const { return node_->kind == YamlNode::Kind::null; }
  [[nodiscard]] bool is_list() const { return node_->kind == YamlNode::Kind::list; }
  [[nodiscard]] bool is_mapping() const { return node_->kind == YamlNode::Kind::mapping; }
  [[nodiscard]] bool is_word(std::string_view word) const;
  /// Left empty, "off" or "none".
  [[nodiscard]] bool is_off() const;

  [[nodiscard]] const std::string& verbatim() const;
  /// Not empty, with ${NAME} replaced from the environment.
  [[nodiscard]] std::string text() const;
  /// A relative one starts at the folder of the configuration file.
  [[nodiscard]] std::string path() const;
  /// In lower case.
  [[nodiscard]] std::string header_name() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] uint64_t number(uint64_t least, uint64_t most) const;
  [[nodiscard]] uint64_t size(uint64_t least, uint64_t most) const;
  [[nodiscard]] Duration duration(Duration least, Duration most) const;
  [[nodiscard]] uint16_t port() const;
  [[nodiscard]] base::Prefix prefix() const;
  /// For a rule or a plan: safe in a header, a label and a log.
  [[nodiscard]] std::string label() const;

  template <class Enum>
  [[nodiscard]] Enum word() const {
    return static_cast<Enum>(index_in(spellings<Enum>));
  }

  /// Gives the place to what `parse` throws.
  template <class Parse>
  [[nodiscard]] auto parsed(Parse parse) const {
    const std::string input = text();
    try {
      return parse(input);
    } catch (const base::BadInput& error) {
      reject(error.what());
    }
  }

  /// The same text for two values that differ only in layout, comments and the order of keys.
  [[nodiscard]] std::string canonical() const;

  /// A single value stands for a list of one, and nothing for an empty list.
  [[nodiscard]] std::vector<Value> items() const;
  /// Keys and values in file order, with "<<" merged in. A repeated key is an error.
  [[nodiscard]] std::vector<std::pair<Value, Value>> entries() const;

 private:
  friend class Fields;

  [[nodiscard]] Value child(const YamlNode& node, int line, std::string_view step) const;
  [[nodiscard]] size_t index_in(std::span<const std::string_view> words) const;
  void collect_entries(const YamlNode& mapping, size_t depth,
                       std::vector<std::pair<const YamlNode*, const YamlNode*>>& entries) const;

  const YamlNode* node_;
  const std::string* file_;
  std::string path_;
  int line_;
  bool secret_ = false;
};

/// A mapping whose keys are all known.
class Fields {
 public:
  enum class Strays : uint8_t { shown, may_be_secrets };

  Fields(Value mapping, std::initializer_list<std::string_view> known,
         Strays strays = Strays::shown);

  [[nodiscard]] std::optional<Value> find(std::string_view key) const;
  [[nodiscard]] Value require(std::string_view key, std::string_view example) const;
  [[nodiscard]] bool empty() const { return entries_.empty(); }

 private:
  Value mapping_;
  std::vector<std::pair<Value, Value>> entries_;
};

std::vector<uint16_t> read_port_list(const Value& value);
std::vector<base::Prefix> read_prefix_list(const Value& value);

}  // namespace headgate::config
