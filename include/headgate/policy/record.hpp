#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "headgate/policy/decision.hpp"

namespace headgate::policy {

/// A longer key is cut short.
constexpr size_t max_key_text_bytes = 160;

/// One decision, as views that last for the call that shows it.
struct Record {
  base::Duration unix_time{};
  base::Address client;
  std::string_view method;
  std::string_view host;    ///< For a handshake, the server name.
  std::string_view target;  ///< As sent, up to any "?".
  /// With a refusal: the rule with the longest wait, or "deny" or "ban" for a blocked client.
  std::string_view rule;
  /// Under that rule, or the one that delays it, or else the first that goes by plan. The key is
  /// printable, with secrets as the start of their SHA-256.
  std::string_view key;
  std::string_view plan;
  base::Duration delay{};
  uint32_t retry_after = 0;
  Verdict verdict = Verdict::allow;  ///< Never `wait`.
  Request::Kind kind = Request::Kind::http;
  /// `rule` is a dry run that would have refused it. The JSON then says "refuse", whatever
  /// `verdict`.
  bool dry_run = false;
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
  std::array<uint16_t, 6> sizes_{};
  std::array<char, 864> text_{};
};

/// What one matching rule made of a request.
struct RuleOutcome {
  uint32_t rule = 0;  ///< Its index in `Config::rules`.
  /// This rule's own, also in a dry run and when another rule refused the request.
  Verdict verdict = Verdict::allow;
  uint64_t key_id = 0;  ///< Equal for equal keys of this rule.
  uint32_t cost = 1;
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
  /// Whether to fill in Record::key, which takes time.
  [[nodiscard]] virtual bool wants_keys() const { return true; }
};

}  // namespace headgate::policy
