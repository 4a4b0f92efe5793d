#include "log_fields.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "headgate/base/ascii.hpp"

namespace headgate::replay {
namespace {

struct Spellings {
  LogField role;
  std::string_view names;  ///< As plain_name() gives them, the most trustworthy first.
};

// nginx's variables, Caddy's and Traefik's keys, the Elastic Common Schema, and what people choose.
constexpr Spellings spellings[] = {
    {LogField::time,
     "msec startutc starttime edgestarttimestamp ts timeiso8601 timestamp timelocal startlocal "
     "time datetime date"},
    {LogField::peer,
     "remoteaddr remoteip remoteaddress clientaddr downstreamremoteaddress sourceip srcip "
     "sourceaddress realipremoteaddr"},
    {LogField::stated_client,
     "clientip clienthost proxyprotocoladdr realip client clientaddress ip remote"},
    {LogField::forwarded, "xforwardedfor proxyaddxforwardedfor forwardedfor xforwardfor xff"},
    {LogField::request, "request requestline"},
    {LogField::method, "requestmethod method httpmethod clientrequestmethod verb"},
    {LogField::target,
     "requesturi requestpath requesturl clientrequesturi xenvoyoriginalpath xenvoyoriginpath "
     "urloriginal url"},
    {LogField::path, "uri path urlpath documenturi"},
    {LogField::query, "args querystring query requestquery urlquery"},
    {LogField::status,
     "status downstreamstatus statuscode responsestatus responsecode responsestatuscode "
     "httpstatus edgeresponsestatus code"},
    // Formats for Logstash give the name "host" to the server's own address.
    {LogField::host,
     "httphost host requesthost clientrequesthost authority vhost urldomain domain servername"},
    {LogField::port, "serverport"},
    {LogField::user, "remoteuser clientusername"},
    {LogField::duration, "requesttime"},
    {LogField::logger, "logger"},
};

/// Where the name of a header or cookie may follow.
constexpr std::pair<std::string_view, NamedPart::Kind> part_prefixes[] = {
    {"senthttp", NamedPart::Kind::response_header},
    {"upstreamhttp", NamedPart::Kind::response_header},
    {"downstream", NamedPart::Kind::response_header},
    {"origin", NamedPart::Kind::response_header},
    {"cookie", NamedPart::Kind::cookie},
    {"http", NamedPart::Kind::header},
    {"request", NamedPart::Kind::header},
    {"", NamedPart::Kind::header},
};

bool is_separator(char c) { return c == '_' || c == '-' || c == '.' || c == '@' || c == ':'; }

std::string plain_name(std::string_view name) {
  std::string plain = base::to_lower(name);
  std::erase_if(plain, is_separator);
  return plain == "referrer" || plain == "httpreferrer" ? "referer" : plain;
}

/// Appends what the escape at the start of `text` stands for, and returns its length.
size_t append_escaped(std::string_view text, std::string& out) {
  constexpr std::string_view letters = "\"\\/bnrtvf";
  constexpr std::string_view meanings = "\"\\/\b\n\r\t\v\f";
  const size_t hex_end = text.starts_with("\\x") ? 4 : text.starts_with("\\u00") ? 6 : 0;
  uint8_t byte = 0;
  if (hex_end != 0 && text.size() >= hex_end) {
    const char* end = text.data() + hex_end;
    if (std::from_chars(end - 2, end, byte, 16).ptr == end) {
      out += static_cast<char>(byte);
      return hex_end;
    }
  }
  const size_t letter = text.size() >= 2 ? letters.find(text[1]) : letters.npos;
  out += letter == letters.npos ? '\\' : meanings[letter];
  return letter == letters.npos ? 1 : 2;
}

}  // namespace

FieldBinding meaning_of(std::string_view name, std::span<const NamedPart> parts) {
  const std::string plain = plain_name(name);
  for (const auto& [role, names] : spellings) {
    const size_t at = (' ' + std::string(names) + ' ').find(' ' + plain + ' ');
    if (at != std::string::npos && plain.find(' ') == plain.npos)
      return {role, static_cast<uint8_t>(std::count(names.begin(), names.begin() + at, ' '))};
  }
  for (const auto& [prefix, kind] : part_prefixes) {
    if (!plain.starts_with(prefix)) continue;
    const FieldBinding meaning = meaning_of_header(plain.substr(prefix.size()), kind, parts);
    if (meaning.role != LogField::ignored) return meaning;
  }
  return {};
}

FieldBinding meaning_of_header(std::string_view name, NamedPart::Kind kind,
                               std::span<const NamedPart> parts) {
  const std::string plain = plain_name(name);
  if (kind == NamedPart::Kind::header && plain == "xforwardedfor") return {LogField::forwarded};
  if (kind == NamedPart::Kind::header && plain == "host") return {LogField::host};
  for (size_t at = 0; at < parts.size(); ++at) {
    if (parts[at].kind == kind && plain_name(parts[at].name) == plain)
      return {static_cast<LogField>(LogFields::index(LogField::named) + at)};
  }
  return {};
}

std::optional<base::Address> parse_logged_address(std::string_view text) {
  if (const auto v4 = base::parse_ipv4(text)) return base::Address::v4(*v4);
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (const size_t colon = text.find(':'); colon == text.rfind(':')) {
    text = text.substr(0, colon);
  }
  return base::parse_address(text.substr(0, text.find('%')));
}

std::string_view last_entry(std::string_view list) {
  return base::trim(list.substr(list.rfind(',') + 1));
}

bool ends_in_port(std::string_view list) {
  const std::string_view last = last_entry(list);
  return std::ranges::count(last, ':') == 1 || last.find("]:") != last.npos;
}

void append_unescaped(std::string_view text, std::string& out) {
  for (size_t escape = text.find('\\'); escape != text.npos; escape = text.find('\\')) {
    out += text.substr(0, escape);
    text.remove_prefix(escape + append_escaped(text.substr(escape), out));
  }
  out += text;
}

}  // namespace headgate::replay
