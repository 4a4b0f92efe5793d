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
enum class Role : uint32_t {
  ignored,
  time,
  peer,
  forwarded,      ///< X-Forwarded-For.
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
  duration,  ///< In seconds.
  named,
};

struct Meaning {
  Role role = Role::ignored;
  uint8_t rank = 0;  ///< Where two fields of a line have one role, the lower rank is believed.
};

/// Of an nginx variable or a JSON key, in any letter case and with or without "_", "-" and ".".
Meaning meaning_of(std::string_view name, std::span<const NamedPart> parts);
Meaning meaning_of_header(std::string_view name, NamedPart::Kind kind,
                          std::span<const NamedPart> parts);

/// Views that last until the next line is read.
class LogFields {
 public:
  explicit LogFields(size_t named_parts) : values_(index(Role::named) + named_parts) {}

  void clear() {
    for (const Role role : filled_) values_[index(role)] = {};
    filled_.clear();
    peer.reset();
    time.reset();
  }

  /// "-" is no value. False if the field was not taken.
  bool set(Meaning meaning, std::string_view text) {
    Value& value = values_[index(meaning.role)];
    if (meaning.role == Role::ignored || text.empty() || text == "-") return false;
    if (value.text.empty()) {
      filled_.push_back(meaning.role);
    } else if (value.rank <= meaning.rank) {
      return false;
    }
    value = {text, meaning.rank};
    return true;
  }

  [[nodiscard]] std::string_view operator[](Role role) const { return values_[index(role)].text; }
  /// The roles that have a value.
  [[nodiscard]] std::span<const Role> filled() const { return filled_; }

  static constexpr size_t index(Role role) { return static_cast<size_t>(role); }

  std::optional<base::Address> peer;
  std::optional<base::Duration> time;  ///< Since the Unix epoch.
  bool is_escaped = false;             ///< The values still have their backslashes.

 private:
  struct Value {
    std::string_view text;
    uint8_t rank = 0;
  };

  std::vector<Value> values_;
  std::vector<Role> filled_;
};

/// An address, also with a zone, in brackets, or with a port where that leaves no doubt.
std::optional<base::Address> parse_logged_address(std::string_view text);
/// The last entry of a list with commas.
std::string_view last_entry(std::string_view list);

/// Undoes nginx's \xHH, Apache's \" \\ \n and so on, and JSON's \u00HH and \/.
void append_unescaped(std::string_view text, std::string& out);

}  // namespace headgate::replay
