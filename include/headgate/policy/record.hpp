#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "headgate/policy/decision.hpp"

namespace headgate::policy {

/// One decision, as views that last for the call that shows it.
struct Record {
  base::Duration unix_time{};
  base::Address client;
  std::string_view method;
  std::string_view host;    ///< For a handshake, the server name.
  std::string_view target;  ///< As sent, up to any "?".
  /// With a refusal: the rule with the longest wait, or "deny" or "ban" for a blocked client.
  std::string_view rule;
  base::Duration delay{};
  uint32_t retry_after = 0;
  Verdict verdict = Verdict::allow;  ///< Never `wait`.
  Request::Kind kind = Request::Kind::http;
};

/// Appends the record as one line of JSON, with its newline. Bytes that are not UTF-8 become
/// U+FFFD.
void append_json_line(const Record& record, std::string& out);

/// A record that owns its text, cut to a fixed size, so that it can leave a worker by ring.
class StoredRecord {
 public:
  StoredRecord() = default;
  explicit StoredRecord(const Record& record);

  /// Its views point into this object.
  [[nodiscard]] Record view() const;

 private:
  Record fixed_;
  std::array<uint16_t, 4> sizes_{};
  std::array<char, 640> text_{};
};

/// What one matching rule made of a request.
struct RuleOutcome {
  uint32_t rule = 0;  ///< Its index in `Config::rules`.
  /// This rule's own, also in a dry run and when another rule refused the request.
  Verdict verdict = Verdict::allow;
  uint64_t key_id = 0;  ///< Equal for equal keys of this rule.
};

/// Spells keys on demand, because most are never printed.
class KeyNames {
 public:
  virtual ~KeyNames() = default;
  /// Printable ASCII. Headers, tokens, cookies and query values appear as the start of their
  /// SHA-256.
  [[nodiscard]] virtual std::string text(const RuleOutcome& outcome) const = 0;
};

/// Sees every decision of every kind, on the thread that makes it. For replay, since it is slow.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_decision(const Record& record, std::span<const RuleOutcome> rules,
                           const KeyNames& keys) = 0;
};

}  // namespace headgate::policy
