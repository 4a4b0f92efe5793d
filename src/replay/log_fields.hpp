#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"
#include "log_needs.hpp"

// The fields of an access log's line, whatever its format.
namespace headgate::replay {

/// What a field means. From `named` on, it is that many places into the list of NamedParts.
enum class LogField : uint32_t {
  ignored,
  time,
  peer,
  forwarded,      ///< X-Forwarded-For.
  trailing_hop,   ///< What follows the user agent, which is mostly X-Forwarded-For.
  stated_client,  ///< Whom the server took for the client, beside the peer.
  request,        ///< The request line.
  method,
  target,
  path,  ///< Decoded, and without the query.
  query,
  status,
  host,
  port,
  user,
  duration,  ///< In seconds, up to the logged time.
  logger,    ///< Which of Caddy's logs the line is from.
  named,
};

struct FieldBinding {
  LogField role = LogField::ignored;
  uint8_t rank = 0;  ///< Where two fields of a line have one role, the lower rank is believed.
};

/// Of an nginx variable or a JSON key, in any letter case and with or without "_", "-" and ".".
FieldBinding meaning_of(std::string_view name, std::span<const NamedPart> parts);
FieldBinding meaning_of_header(std::string_view name, NamedPart::Kind kind,
                               std::span<const NamedPart> parts);

/// Views that last until the next line is read.
class LogFields {
 public:
  explicit LogFields(size_t named_parts) : values_(index(LogField::named) + named_parts) {}

  void clear() {
    for (const LogField role : filled_) values_[index(role)] = {};
    filled_.clear();
    peer.reset();
    time.reset();
  }

  /// "-" is no value. False if the field was not taken.
  bool set(FieldBinding meaning, std::string_view text) {
    Value& value = values_[index(meaning.role)];
    if (meaning.role == LogField::ignored || text.empty() || text == "-") return false;
    if (value.text.empty()) {
      filled_.push_back(meaning.role);
    } else if (value.rank <= meaning.rank) {
      return false;
    }
    value = {text, meaning.rank};
    return true;
  }

  [[nodiscard]] std::string_view operator[](LogField role) const {
    return values_[index(role)].text;
  }
  /// The roles that have a value.
  [[nodiscard]] std::span<const LogField> filled() const { return filled_; }

  static constexpr size_t index(LogField role) { return static_cast<size_t>(role); }

  std::optional<base::Address> peer;
  std::optional<base::Duration> time;  ///< Since the Unix epoch.
  bool is_escaped = false;             ///< The values still have their backslashes.

 private:
  struct Value {
    std::string_view text;
    uint8_t rank = 0;
  };

  std::vector<Value> values_;
  std::vector<LogField> filled_;
};

/// An address, also with a zone, in brackets, or with a port where that leaves no doubt.
std::optional<base::Address> parse_logged_address(std::string_view text);
/// The last entry of a list with commas.
std::string_view last_entry(std::string_view list);

/// Whether the last address of a list has a port.
bool ends_in_port(std::string_view list);

/// Undoes nginx's \xHH, Apache's \" \\ \n and so on, and JSON's \u00HH and \/.
void append_unescaped(std::string_view text, std::string& out);

}  // namespace headgate::replay
