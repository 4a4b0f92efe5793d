#include "headgate/jwt/token.hpp"

#include <algorithm>
#include <optional>

#include "base64url.hpp"
#include "json.hpp"

namespace headgate::jwt {
namespace {

/// Anything but an object if the part is malformed.
Json decode_part(std::string_view part) {
  const std::optional<std::string> text = from_base64url(part);
  return text ? Json::parse(*text, nullptr, false) : Json();
}

/// False if the claim is there and is no number.
bool read_time(const Json& payload, std::string_view name, uint32_t& time) {
  const Json* value = member(payload, name);
  if (value == nullptr) return true;
  if (!value->is_number()) return false;
  time = static_cast<uint32_t>(std::clamp<double>(value->get<double>(), 0, UINT32_MAX));
  return true;
}

/// `aud` is one name or a list of them (RFC 7519 §4.1.3).
bool is_for(const Json& payload, const std::string& audience) {
  const Json* named = member(payload, "aud");
  const auto is_it = [&](const Json& one) {
    return one.is_string() && one.get_ref<const std::string&>() == audience;
  };
  return named != nullptr &&
         (named->is_array() ? std::any_of(named->begin(), named->end(), is_it) : is_it(*named));
}

/// A claim's own name may hold dots, as "https://id.example/tenant" does.
const Json* find_claim(const Json& object, std::string_view name) {
  if (const Json* whole = member(object, name)) return whole;
  for (size_t dot = name.find('.'); dot != name.npos; dot = name.find('.', dot + 1)) {
    const Json* outer = member(object, name.substr(0, dot));
    const Json* inner = outer != nullptr ? find_claim(*outer, name.substr(dot + 1)) : nullptr;
    if (inner != nullptr) return inner;
  }
  return nullptr;
}

std::string claim_text(const Json* claim) {
  if (claim == nullptr || claim->is_null() || claim->is_structured()) return {};
  std::string text = claim->is_string() ? claim->get<std::string>() : claim->dump();
  return text.size() <= max_claim_bytes ? text : std::string();
}

Fault check_claims(const Json& payload, const Expectation& expected, uint32_t unix_time,
                   Verification& result) {
  if (!payload.is_object() || !read_time(payload, "exp", result.expires) ||
      !read_time(payload, "nbf", result.not_before)) {
    return Fault::malformed;
  }
  if (unix_time >= result.expires) return Fault::expired;
  if (!expected.issuer.empty() && text_member(payload, "iss") != expected.issuer) {
    return Fault::other_issuer;
  }
  const bool is_ours = expected.audience.empty() || is_for(payload, expected.audience);
  return is_ours ? Fault::none : Fault::other_audience;
}

/// Keys that a token brings along or points to, in `jwk`, `jku` or `x5u`, are never used.
Fault check_signature(std::string_view token, SignatureAlgorithm algorithm, std::string_view key_id,
                      std::span<const SigningKey> keys, Verification& result) {
  const size_t dot = token.rfind('.');
  const std::optional<std::string> signature = from_base64url(token.substr(dot + 1));
  if (!signature) return Fault::malformed;
  bool is_named = false;
  for (const SigningKey& key : keys) {
    const bool has_its_id = !key_id.empty() && key.id == key_id;
    is_named |= has_its_id;
    if (key.algorithm != algorithm || !(has_its_id || key_id.empty() || key.id.empty())) continue;
    if (!key.has_signed(token.substr(0, dot), *signature)) continue;
    result.key_serial = key.serial;
    return Fault::none;
  }
  return is_named ? Fault::bad_signature : Fault::unknown_key;
}

}  // namespace

Verification verify(std::string_view token, std::span<const SigningKey> keys,
                    const Expectation& expected, uint32_t unix_time) {
  if (token.size() > max_token_bytes || std::ranges::count(token, '.') != 2)
    return {Fault::malformed};
  const size_t first_dot = token.find('.');
  const Json header = decode_part(token.substr(0, first_dot));
  // No extension is understood, so one that must be makes the token invalid (RFC 7515 §4.1.11).
  if (!header.is_object() || member(header, "crit") != nullptr) return {Fault::malformed};
  const std::optional<SignatureAlgorithm> algorithm = algorithm_named(text_member(header, "alg"));
  if (!algorithm) return {Fault::other_algorithm};

  // The signature comes last, because it is the dearest.
  const Json payload = decode_part(token.substr(first_dot + 1, token.rfind('.') - first_dot - 1));
  Verification result;
  Fault fault = check_claims(payload, expected, unix_time, result);
  if (fault == Fault::none) {
    fault = check_signature(token, *algorithm, text_member(header, "kid"), keys, result);
  }
  if (fault != Fault::none) return {fault};
  for (const std::string& name : expected.claims) {
    result.claims.push_back(claim_text(find_claim(payload, name)));
  }
  return result;
}

}  // namespace headgate::jwt
