#include "headgate/policy/record.hpp"

#include <algorithm>
#include <charconv>

#include "headgate/policy/inspection.hpp"

namespace headgate::policy {
namespace {

char* put_text(char* out, std::string_view text) {
  return std::copy(text.begin(), text.end(), out);
}
char* put_number(char* out, uint64_t value) { return std::to_chars(out, out + 20, value).ptr; }

char* put_seconds(char* out, base::Duration time) {
  if (time.count() < 0) *out++ = '-';
  const auto nanoseconds = static_cast<uint64_t>(std::abs(time.count()));
  out = put_number(out, nanoseconds / 1'000'000'000);
  uint64_t fraction = nanoseconds % 1'000'000'000;
  if (fraction != 0) *out++ = '.';
  for (; fraction != 0; fraction = fraction % 100'000'000 * 10) {
    *out++ = static_cast<char>('0' + fraction / 100'000'000);
  }
  return out;
}

char* put_address(char* out, base::Address address) {
  if (!address.is_v4()) return put_text(out, base::to_string(address));
  for (int shift = 24; shift >= 0; shift -= 8) {
    out = put_number(out, address.low >> shift & 0xff);
    if (shift != 0) *out++ = '.';
  }
  return out;
}

/// The size of the multi-byte character that starts the text, or zero if none does (RFC 3629 §4).
size_t utf8_character_size(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < size) return 0;
  uint8_t least = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t most = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  for (size_t at = 1; at < size; ++at, least = 0x80, most = 0xbf) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte < least || byte > most) return 0;
  }
  return size;
}

char* put_escape(char* out, uint8_t code) {
  constexpr std::string_view hex = "0123456789abcdef";
  out = put_text(out, "\\u00");
  *out++ = hex[code >> 4];
  *out++ = hex[code & 15];
  return out;
}

/// Writes at most six bytes for each byte of the text.
char* put_json_text(char* out, std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<uint8_t>(text[at]);
    if (byte >= ' ' && byte <= '~') {
      if (byte == '"' || byte == '\\') *out++ = '\\';
      *out++ = text[at];
    } else if (byte < 0x80) {
      out = put_escape(out, byte);
    } else if (const size_t size = utf8_character_size(text.substr(at)); size == 0) {
      out = put_text(out, "\\ufffd");
    } else {
      // JSON allows the C1 controls, but a terminal would obey them.
      const auto second = static_cast<uint8_t>(text[at + 1]);
      out = byte == 0xc2 && second < 0xa0 ? put_escape(out, second)
                                          : put_text(out, text.substr(at, size));
      at += size - 1;
    }
  }
  return out;
}

std::string_view kind_name(Request::Kind kind) {
  constexpr std::array<std::string_view, 4> names{"request", "handshake", "connection", "packet"};
  return names[static_cast<size_t>(kind)];
}

}  // namespace

std::string_view name(Verdict verdict) {
  constexpr std::array<std::string_view, 4> names{"allow", "delay", "refuse", "wait"};
  return names[static_cast<size_t>(verdict)];
}

void append_json_line(const Record& record, std::string& out) {
  constexpr size_t most_besides_text = 320;
  const size_t start = out.size();
  const size_t text_size = record.method.size() + record.host.size() + record.target.size() +
                           record.rule.size() + record.key.size() + record.plan.size();
  out.resize(start + most_besides_text + 6 * text_size);

  char* at = &out[start];
  at = put_seconds(put_text(at, R"({"time":)"), record.unix_time);
  at = put_address(put_text(at, R"(,"client":")"), record.client);
  if (record.kind != Request::Kind::http) {
    at = put_text(put_text(at, R"(","kind":")"), kind_name(record.kind));
  }
  at = put_json_text(put_text(at, R"(","method":")"), record.method);
  at = put_json_text(put_text(at, R"(","host":")"), record.host);
  at = put_json_text(put_text(at, R"(","target":")"), record.target);
  const Verdict verdict = record.dry_run ? Verdict::refuse : record.verdict;
  at = put_text(put_text(at, R"(","verdict":")"), name(verdict));
  if (verdict == Verdict::refuse) at = put_json_text(put_text(at, R"(","rule":")"), record.rule);
  if (!record.key.empty()) at = put_json_text(put_text(at, R"(","key":")"), record.key);
  if (!record.plan.empty()) at = put_json_text(put_text(at, R"(","plan":")"), record.plan);
  *at++ = '"';
  if (verdict == Verdict::refuse && record.retry_after != 0) {
    at = put_number(put_text(at, R"(,"retry_after":)"), record.retry_after);
  }
  if (record.verdict == Verdict::delay)
    at = put_seconds(put_text(at, R"(,"delay":)"), record.delay);
  if (record.dry_run) at = put_text(at, R"(,"dry_run":true)");
  out.resize(put_text(at, "}\n") - out.data());
}

StoredRecord::StoredRecord(const Record& record) : fixed_(record) {
  fixed_.rule = fixed_.key = fixed_.plan = fixed_.method = fixed_.host = fixed_.target = {};
  const std::array parts{record.rule.substr(0, 128), record.key.substr(0, max_key_text_bytes),
                         record.plan.substr(0, 64),  record.method.substr(0, 32),
                         record.host.substr(0, 255), record.target};
  size_t used = 0;
  for (size_t part = 0; part < parts.size(); ++part) {
    sizes_[part] = parts[part].copy(text_.data() + used, text_.size() - used);
    used += sizes_[part];
  }
}

Record StoredRecord::view() const {
  Record record = fixed_;
  const std::array parts{&record.rule,   &record.key,  &record.plan,
                         &record.method, &record.host, &record.target};
  const char* at = text_.data();
  for (size_t part = 0; part < parts.size(); ++part) {
    *parts[part] = {at, sizes_[part]};
    at += sizes_[part];
  }
  return record;
}

}  // namespace headgate::policy
