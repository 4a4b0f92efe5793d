#include "selector.hpp"

#include "headgate/http/forwarded.hpp"

namespace headgate::policy {

Selector::Selector(const Rulebook& book)
    : book_(book),

      found_(book.rules.size()),
      found_in_turn_(book.rules.size()),
      regexes_(book.regexes) {
  size_buffers(config::Inspect::max_head_limit);
}

void Selector::size_buffers(size_t bytes) {
  buffers_ = std::make_unique_for_overwrite<char[]>(buffer_count * bytes);
  buffer_bytes_ = bytes;
}

base::Address Selector::client_behind_proxy(const Request& request) const {
  const base::Address hop = request.proxied != nullptr ? *request.proxied : request.peer;
  if (request.kind != Request::Kind::http) return hop;
  return http::forwarded_client(*request.head, hop, book_.trusted);
}

limit::Name Selector::name_of(const Request& request, base::Address client, const Hit& hit) {
  const Subject subject = subject_of(request, client);
  return book_.rules[hit.rule].reader(hit.basis).name(subject, value_buffer());
}

void Selector::read_hello(const tls::ClientHello& hello, Subject& subject) {
  std::string_view name = hello.server_name();
  if (name.ends_with('.')) name.remove_suffix(1);
  subject.host = http::copy_in_lower_case(name, buffer(host_buffer));
  subject.ja4 = hello.ja4();
}

void Selector::find_plan(const Subject& subject, Hit& hit) {
  hit.plan_key = book_.plans.id_of(book_.rules[hit.rule].key.plan_key(subject, value_buffer()));
  const std::optional<uint16_t> plan = book_.plans.in_file(hit.plan_key);
  hit.basis = Hit::Basis::plan_unknown;
  if (plan || !book_.has_store) assign_plan(plan, subject.client, hit);
}

void Selector::assign_plan(std::optional<uint16_t> plan, base::Address client, Hit& hit) {
  const PlanBook& plans = book_.plans;
  if (!plan && !plans.default_plan()) return lack_key(client, hit);
  hit.plan = plan ? *plan : *plans.default_plan();
  hit.basis = Hit::Basis::key;
  if (!plan && !plans.counts_unknown_by_key()) count_by_address(client, hit);
}

void Selector::lack_key(base::Address client, Hit& hit) {
  const CompiledRule& rule = book_.rules[hit.rule];
  hit.plan = rule.by_plan ? book_.plans.keyless_plan() : 0;
  switch (rule.settings.missing_key) {
    case config::MissingKey::ip: return count_by_address(client, hit);
    case config::MissingKey::skip: hit.basis = Hit::Basis::skipped; return;
    case config::MissingKey::refuse: hit.basis = Hit::Basis::missing; return;
  }
}

void Selector::count_by_address(base::Address client, Hit& hit) {
  hit.basis = Hit::Basis::address;
  hit.bucket = book_.rules[hit.rule].address_key.hash(client);
}

}  // namespace headgate::policy
