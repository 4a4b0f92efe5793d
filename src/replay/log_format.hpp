#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "log_fields.hpp"
#include "log_time.hpp"

namespace headgate::replay {

/// Reads lines of text by a description in the manner of nginx's log_format.
///
/// The known formats have more to say than nginx can, in variables that start with "_":
///   $_         a word that means nothing here
///   $_user     Apache's ident and user: any words, but no address
///   $_hop      an address, or a list of them, bare or in quotes or brackets: X-Forwarded-For
///   $_trailing $_hop after the user agent, where an upstream's address may stand instead
///   $_portless the same, unless it ends in a port, as an upstream's address does
///   $_optional from here on, the line may end or differ
class LogFormat {
 public:
  /// Throws base::BadInput if no request could be told from such a line.
  LogFormat(std::string_view description, std::span<const NamedPart> parts);

  /// Returns why the line does not fit, or nothing if it does. The cause never quotes the line,
  /// which may hold secrets.
  std::string_view read(std::string_view line, LogFields& fields);
  /// A quick look: the earliest time in brackets, if that is how the format writes its time.
  std::optional<base::Duration> glance_at_time(std::string_view line);

 private:
  /// What a value must look like, and whether it may hold the text that follows it.
  enum class Shape : uint8_t {
    text,
    word,
    user,
    address,
    address_and_port,
    hop,
    portless,
    host,
    time,
    number
  };

  struct Variable {
    FieldBinding meaning;
    Shape shape = Shape::text;
    std::string after;  ///< The literal text up to the next variable.
    bool is_quoted = false;
    bool is_optional = false;
    bool before_path = false;  ///< It ends where the next variable's "/" starts.
  };

  void add_variable(std::string_view name, std::span<const NamedPart> parts, bool is_optional);
  void check_variables();
  bool read_from(size_t index, std::string_view rest);
  void read_optional(size_t index, std::string_view rest);
  bool fits(const Variable& variable, std::string_view& value);

  std::string lead_;
  std::vector<Variable> variables_;
  LogTimeParser times_;
  bool has_bracketed_time_ = false;

  // Of the line that is being read.
  LogFields* fields_ = nullptr;
  size_t furthest_ = 0;
  unsigned tries_left_ = 0;
};

}  // namespace headgate::replay
