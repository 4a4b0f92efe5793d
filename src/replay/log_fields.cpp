#include "log_fields.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "headgate/base/ascii.hpp"

namespace headgate::replay {
namespace {

struct Spellings {
  Role role;
  std::string_view names;  ///< As plain_name() gives them, the most trustworthy first.
};

// nginx's variables, Caddy's and Traefik's keys, the Elastic Common Schema, and what people choose.
constexpr Spellings spellings[] = {
    {Role::time,
     "msec startutc starttime ts timeiso8601 timestamp timelocal startlocal time datetime date"},
    {Role::peer,
     "remoteaddr remoteip remoteaddress clientaddr downstreamremoteaddress sourceip srcip "
     "realipremoteaddr"},
    {Role::stated_client, "clientip clienthost realip client clientaddress ip remote"},
    {Role::forwarded, "xforwardedfor proxyaddxforwardedfor forwardedfor xforwardfor xff"},
    {Role::request, "request requestline"},
    {Role::method, "requestmethod method httpmethod verb"},
    {Role::target, "requesturi requestpath requesturl urloriginal url"},
    {Role::path, "uri path urlpath documenturi"},
    {Role::query, "args querystring query requestquery urlquery"},
    {Role::status,
     "status downstreamstatus statuscode responsestatus responsecode responsestatuscode "
     "httpstatus"},
    {Role::host, "host requesthost authority vhost urldomain domain servername"},
    {Role::port, "serverport"},
    {Role::user, "remoteuser clientusername"},
    {Role::duration, "requesttime"},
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

bool is_separator(char c) { return c == '_' || c == '-' || c == '.' || c == '@'; }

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

Meaning meaning_of(std::string_view name, std::span<const NamedPart> parts) {
  const std::string plain = plain_name(name);
  for (const auto& [role, names] : spellings) {
    const size_t at = (' ' + std::string(names) + ' ').find(' ' + plain + ' ');
    if (at != std::string::npos && plain.find(' ') == plain.npos)
      return {role, static_cast<uint8_t>(std::count(names.begin(), names.begin() + at, ' '))};
  }
  for (const auto& [prefix, kind] : part_prefixes) {
    if (!plain.starts_with(prefix)) continue;
    const Meaning meaning = meaning_of_header(plain.substr(prefix.size()), kind, parts);
    if (meaning.role != Role::ignored) return meaning;
  }
  return {};
}

Meaning meaning_of_header(std::string_view name, NamedPart::Kind kind,
                          std::span<const NamedPart> parts) {
  const std::string plain = plain_name(name);
  if (kind == NamedPart::Kind::header && plain == "xforwardedfor") return {Role::forwarded};
  if (kind == NamedPart::Kind::header && plain == "host") return {Role::host};
  for (size_t at = 0; at < parts.size(); ++at) {
    if (parts[at].kind == kind && plain_name(parts[at].name) == plain)
      return {static_cast<Role>(LogFields::index(Role::named) + at)};
  }
  return {};
}

std::optional<base::Address> parse_logged_address(std::string_view text) {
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

void append_unescaped(std::string_view text, std::string& out) {
  for (size_t escape = text.find('\\'); escape != text.npos; escape = text.find('\\')) {
    out += text.substr(0, escape);
    text.remove_prefix(escape + append_escaped(text.substr(escape), out));
  }
  out += text;
}

}  // namespace headgate::replay
