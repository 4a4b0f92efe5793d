#include "headgate/base/ascii.hpp"
#include "sections.hpp"
#include "text.hpp"

namespace headgate::config {
namespace {

void read_key_source(const Value& value, Jwt& jwt) {
  const std::string lower = base::to_lower(value.text());
  if (lower.starts_with("https://")) {
    jwt.keys_url = value.text();
  } else if (lower.find("://") != lower.npos) {
    value.reject("anyone on the way could replace these keys; use an https URL or a file");
  } else {
    jwt.keys_file = value.path();
  }
}

void read_token_place(const Value& value, Jwt& jwt) {
  if (value.is_word("bearer")) return;
  const std::string text = value.text();
  const size_t colon = text.find(':');
  const std::string kind = base::to_lower(text.substr(0, colon));
  const std::string name = colon == text.npos ? "" : text.substr(colon + 1);
  if ((kind != "cookie" && kind != "header") || !is_token(name))
    value.reject("expected bearer, cookie:NAME or header:NAME");
  jwt.from = kind == "cookie" ? Jwt::From::cookie : Jwt::From::header;
  jwt.from_name = kind == "cookie" ? name : base::to_lower(name);
}

}  // namespace

Jwt read_jwt(const Value& value) {
  const Fields fields(value, {"keys", "secret", "issuer", "audience", "from", "ca"},
                      Fields::Strays::may_be_secrets);
  if (!fields.find("keys") && !fields.find("secret"))
    value.fail("give keys or a secret, or no token can be verified");
  Jwt jwt;
  if (const auto v = fields.find("keys")) read_key_source(*v, jwt);
  if (const auto v = fields.find("ca")) {
    if (jwt.keys_url.empty()) v->fail("only keys from an https URL need it; remove it");
    jwt.ca_file = v->path();
  }
  if (const auto v = fields.find("secret")) jwt.secret = v->secret().text();
  if (const auto v = fields.find("issuer")) jwt.issuer = v->text();
  if (const auto v = fields.find("audience")) jwt.audience = v->text();
  if (const auto v = fields.find("from")) read_token_place(*v, jwt);
  return jwt;
}

}  // namespace headgate::config
