#include "value_reader.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/http/credentials.hpp"
#include "headgate/http/target.hpp"

namespace headgate::policy {
namespace {

constexpr std::string_view everyone = "all";

http::ValueName where_sent(const config::KeyPart& part, const std::optional<config::Jwt>& jwt) {
  using Place = http::ValueName::Place;
  if (part.kind == ValueReader::Kind::jwt && jwt && jwt->from != config::Jwt::From::bearer) {
    return {jwt->from == config::Jwt::From::cookie ? Place::cookie : Place::field, jwt->from_name};
  }
  switch (part.kind) {
    case ValueReader::Kind::header: return {Place::field, part.name};
    case ValueReader::Kind::cookie: return {Place::cookie, part.name};
    case ValueReader::Kind::query: return {Place::query, part.name};
    default: return {Place::field, "authorization"};
  }
}

std::string_view spell_address(base::Address address, std::span<char> buffer) {
  const auto wire = wire_form(address);
  return address.is_v4() ? inet_ntop(AF_INET, &wire[12], buffer.data(), buffer.size())
                         : inet_ntop(AF_INET6, wire.data(), buffer.data(), buffer.size());
}

}  // namespace

std::array<uint8_t, 16> wire_form(base::Address address) {
  std::array<uint8_t, 16> wire{};
  base::store_be64(wire.data(), address.high);
  base::store_be64(wire.data() + 8, address.low);
  return wire;
}

ValueReader::ValueReader(RuleIndex& index, const config::KeyPart& part, Folding folding)
    : part_(part),
      is_header_as_sent_(part.kind == Kind::header && !folding.ignores_case),
      folding_(folding),
      name_(where_sent(part, index.jwt())) {
  if (part.kind != Kind::jwt) return;
  needs_scheme_ = index.jwt() && index.jwt()->from == config::Jwt::From::bearer;
  claim_ = std::ranges::find(index.claims(), part.name) - index.claims().begin();
}

std::string_view ValueReader::token(const http::RequestHead& head, KeyVariant variant,
                                    KeyVariant& choices, SubjectScratch& scratch) const {
  const std::string_view value = name_.place() == http::ValueName::Place::field
                                     ? field(head, variant, choices)
                                     : name_.decode(choose(head, variant, choices),
                                                    scratch.buffer(SubjectScratch::Buffer::value));
  const std::string_view after_scheme = http::bearer_token(value);
  return needs_scheme_ || !after_scheme.empty() ? after_scheme : value;
}

[[gnu::noinline, gnu::flatten]] TokenId ValueReader::token_id(const http::RequestHead& head,
                                                              KeyVariant variant,
                                                              SubjectScratch& scratch) const {
  TokenId id;
  const std::string_view text = token(head, variant, id.choices, scratch);
  if (!text.empty()) id.hash = scratch.tokens->id_of(text);
  return id;
}

ValueReader::Value ValueReader::read_claim(const Subject& subject, KeyVariant variant,
                                           KeyVariant& choices) const {
  SubjectScratch& scratch = *subject.scratch;
  if (scratch.noted_token() == nullptr) scratch.note_token(token_id(*subject.head, 0, scratch));
  const TokenId id =
      variant == 0 ? *scratch.noted_token() : token_id(*subject.head, variant, scratch);
  choices |= id.choices;
  if (id.hash == 0) return {};
  const jwt::TokenCache::Lookup found = scratch.tokens->find(
      id.hash, subject.client, [&] { return token(*subject.head, variant, choices, scratch); });
  if (found.token != nullptr) return {found.token->claim(claim_)};
  if (found.is_unchecked) return {.pending_token = unchecked_token};
  return {.pending_token = found.pending ? id.hash : 0};
}

[[gnu::noinline]] ValueReader::Value ValueReader::read_any(const Subject& subject,
                                                           KeyVariant variant,
                                                           KeyVariant& choices) const {
  Value value = read_unfolded(subject, variant, choices);
  if (folding_.ignores_case) {
    value.text = http::copy_in_lower_case(value.text, subject.value_buffer());
  }
  return value;
}

ValueReader::Value ValueReader::read_unfolded(const Subject& subject, KeyVariant variant,
                                              KeyVariant& choices) const {
  const auto sent = [&] {
    return name_.decode(choose(*subject.head, variant, choices), subject.value_buffer());
  };
  switch (part_.kind) {
    case Kind::ip: return {spell_address(network_of(subject.client), subject.value_buffer())};
    case Kind::header:
    case Kind::cookie:
    case Kind::query: return {sent()};
    case Kind::bearer: return {http::bearer_token(sent())};
    case Kind::basic_user: return {http::basic_user(sent(), subject.value_buffer())};
    case Kind::jwt: return read_claim(subject, variant, choices);
    case Kind::host: return {subject.host};
    case Kind::path: return {folding_.by_route ? subject.routes().canonical() : subject.path};
    case Kind::method: return {subject.head->method};
    case Kind::ja4: return {subject.ja4};
    case Kind::all: break;
  }
  return {everyone};
}

// A name that is spelled loosely never hides an exact one, or a client could add a decoy that its
// backend ignores and get a fresh bucket with each.
[[gnu::noinline]] std::string_view ValueReader::choose(const http::RequestHead& head,
                                                       KeyVariant variant,
                                                       KeyVariant& choices) const {
  struct Ends {
    std::string_view first;
    std::string_view last;
    unsigned count = 0;

    void add(std::string_view text) {
      if (count++ == 0) first = text;
      last = text;
    }
  };
  Ends exact;
  Ends all;
  name_.each(head, [&](const http::SentValue& sent) {
    if (sent.is_bare) return;
    all.add(sent.text);
    if (sent.is_exact) exact.add(sent.text);
  });
  if (all.count < 2) return all.first;

  const KeyVariant last = last_field << static_cast<unsigned>(name_.place());
  const KeyVariant loosely = last == last_field && exact.count != all.count ? any_spelling : 0;
  choices |= last | loosely;
  const Ends& ends = exact.count == 0 || (variant & loosely) != 0 ? all : exact;
  return (variant & last) != 0 ? ends.last : ends.first;
}

std::string ValueReader::parse(std::string_view text) const {
  std::string value(text);
  std::string buffer(http::RoutePaths::scratch_factor * text.size(), '\0');
  if (part_.kind == Kind::all) value = everyone;
  if (part_.kind == Kind::host) value = base::to_lower(http::host_of_authority(text));
  if (part_.kind == Kind::path && folding_.by_route) {
    http::RoutePaths routes;
    routes.read(text, buffer);
    value = routes.canonical();
  } else if (part_.kind == Kind::path) {
    value = http::resolve_path(text, buffer);
  }
  return folding_.ignores_case ? base::to_lower(value) : value;
}

}  // namespace headgate::policy
