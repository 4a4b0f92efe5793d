#include "zone_key.hpp"

#include <algorithm>

#include "headgate/config/bounds.hpp"

namespace headgate::import {
namespace {

constexpr std::string_view each_address = "ip:32/128";  // nginx does not join an IPv6 /64.

bool is_address(const Piece& piece) {
  return piece.is_variable && (piece.text == "binary_remote_addr" || piece.text == "remote_addr");
}

class KeyTranslator {
 public:
  KeyTranslator(const Site& site, VariableResolver& resolver, SetAlgebra& sets)
      : site_(site), resolver_(resolver), sets_(sets) {}

  ZoneKey translate(const Text& text, Assignments past) {
    for (const Case& one : resolver_.evaluate(text, past)) split(one.when, one.value, 0);
    fall_back_to_address();
    for (auto& [form, requests] : key_.forms) finish(form, requests);
    if (text.empty()) key_.caveats.insert("the key is empty, so nginx limits nothing");
    key_.caveats.insert(resolver_.caveats().begin(), resolver_.caveats().end());
    key_.variables = resolver_.read();
    return std::move(key_);
  }

 private:
  [[nodiscard]] bool is_optional(const Piece& piece) const {
    return piece.is_variable && (piece.text == "remote_user" || named_field(piece.text, site_));
  }

  RequestSet lacking(const Piece& piece) { return resolver_.comparer().empty({piece}); }
  RequestSet having(const Piece& piece) { return sets_.minus(every_request(), lacking(piece)); }

  /// nginx counts a request that lacks a part of the key by the rest, which is another form.
  void split(const RequestSet& when, const Text& text, size_t from) {
    if (when.empty()) return;
    if (text.size() > 2 * config::max_key_parts + 1) throw Untranslatable("the key is too long");
    const auto optional =
        std::find_if(text.begin() + from, text.end(), [&](auto& p) { return is_optional(p); });
    if (optional != text.end()) {
      const size_t at = optional - text.begin();
      split(sets_.both(when, having(*optional)), text, at + 1);
      Text rest(text.begin(), optional);
      append(rest, {optional + 1, text.end()});
      split(sets_.both(when, lacking(*optional)), rest, at);
    } else if (text.empty()) {
      key_.empty = sets_.either(std::move(key_.empty), when);
    } else if (const auto same = form_of(text); same != key_.forms.end()) {
      same->second = sets_.either(std::move(same->second), when);
    } else {
      key_.forms.push_back({{text}, when});
    }
  }

  auto form_of(const Text& text) -> decltype(ZoneKey::forms)::iterator {
    sets_.budget().spend(key_.forms.size());
    return std::ranges::find_if(key_.forms, [&](const auto& f) { return f.first.text == text; });
  }

  /// "The key, else the address" is one rule. But `missing_key: ip` joins an IPv6 /64, so where
  /// there may be one it stays two, unless no match can tell them apart.
  void fall_back_to_address() {
    auto& forms = key_.forms;
    if (forms.size() != 2) return;
    const size_t keyed = is_address(forms[0].first.text[0]) ? 1 : 0;
    const Text& text = forms[keyed].first.text;
    const Text& other = forms[1 - keyed].first.text;
    if (text.size() != 1 || other.size() != 1 || !is_optional(text[0]) || !is_address(other[0]) ||
        (site_.meets_ipv6 && text[0].text != "remote_user")) {
      return;
    }
    const RequestSet all = assuming(forms[keyed].second, having(text[0]).front());
    if (sets_.both(all, lacking(text[0])) != forms[1 - keyed].second) return;
    if (site_.meets_ipv6) key_.caveats.insert("without a user, an IPv6 /64 counts as one address");
    forms = {{{.text = text, .missing_key = "ip"}, all}};
  }

  void finish(KeyForm& form, RequestSet& requests) {
    for (const Piece& piece : form.text) {
      if (!piece.is_variable) continue;
      const std::string part = key_part(piece.text);
      if (std::ranges::count(form.parts, part) == 0) form.parts.push_back(part);
      if (!is_optional(piece)) continue;
      if (form.missing_key.empty()) form.missing_key = "skip";
      if (form.missing_key == "skip") requests = assuming(requests, having(piece).front());
    }
    if (form.parts.size() > config::max_key_parts) throw Untranslatable("the key is too long");
    if (form.parts.empty()) form.parts = {"all"};
    const auto asks_for_user = [](const Tests& tests) {
      return std::ranges::count(tests, sends_basic_credentials()) > 0;
    };
    for (const Term& term : requests) {
      if (asks_for_user(term.match) || std::ranges::any_of(term.except, asks_for_user))
        key_.caveats.insert("malformed Basic credentials are taken to name a user");
    }
    for (const auto& [other, unused] : key_.forms) {
      if (other.text != form.text && may_coincide(form.text, other.text))
        key_.caveats.insert("the same value counts apart when it comes from another variable");
    }
  }

  [[nodiscard]] bool may_coincide(const Text& a, const Text& b) const {
    sets_.budget().spend(1);
    return std::ranges::equal(a, b, [&](const Piece& x, const Piece& y) {
      return x == y || (is_optional(x) && is_optional(y));
    });
  }

  std::string key_part(const std::string& variable) {
    if (is_address({true, variable})) return std::string(each_address);
    if (variable == "host") return "host";
    if (variable == "uri") return "path";
    if (variable == "request_method") return "method";
    if (variable == bearer_token) return "bearer";
    if (variable == "remote_user") return "basic_user";
    if (variable == "request_uri") {
      key_.caveats.insert("$request_uri becomes the path, so different queries share a count");
      return "path";
    }
    if (variable == "proxy_protocol_addr" || variable == "realip_remote_addr") {
      key_.caveats.insert(
          "$" + variable +
          " becomes the client, which depends on trusted_proxies; list your balancer there");
      return std::string(each_address);
    }
    const auto named = named_field(variable, site_);
    if (!named) throw Untranslatable("Headgate has no key that equals $" + variable);
    if (variable == "http_x_forwarded_for")
      key_.caveats.insert(
          "clients can forge X-Forwarded-For; trusted_proxies with key ip is safer");
    return (named->field == Field::header   ? "header:"
            : named->field == Field::cookie ? "cookie:"
                                            : "query:") +
           named->name;
  }

  const Site& site_;
  VariableResolver& resolver_;
  SetAlgebra& sets_;
  ZoneKey key_;
};

}  // namespace

ZoneKey translate_key(const Directive& zone, const Site& site, Assignments past,
                      VariableResolver& resolver, SetAlgebra& sets) {
  ZoneKey key{.obstacle = "its key has too many cases; write this rule by hand"};
  sets.budget().attempt([&] {
    try {
      key = KeyTranslator(site, resolver, sets).translate(parse_text(zone.argument(0)), past);
    } catch (const Untranslatable& error) {
      key.obstacle = error.what();
    }
  });
  return key;
}

}  // namespace headgate::import
