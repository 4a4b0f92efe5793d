#include "request_matcher.hpp"

#include <algorithm>

#include "headgate/http/target.hpp"

namespace headgate::policy {

RequestMatcher::RequestMatcher(const RuleIndex& index)
    : index_(index),
      found_(index.rule_count_),
      found_in_turn_(index.rule_count_),
      scratch_(index.regexes_) {
  subject_.scratch = &scratch_;
  subject_.path_regexes = &scratch_.regexes;
}

[[gnu::noinline]] void RequestMatcher::normalise(const http::RequestHead& head) {
  using Buffer = SubjectScratch::Buffer;
  subject_.host = http::normal_host(head, scratch_.buffer(Buffer::host));
  subject_.path = http::normal_path(head, scratch_.buffer(Buffer::path));
  if (!http::has_two_readings(head.path)) return;
  other_reading_ = subject_;
  other_reading_.path = http::resolve_path_as_sent(head.path, scratch_.buffer(Buffer::other_path));
  other_reading_.path_regexes = &scratch_.other_path_regexes;
  if (other_reading_.path != subject_.path) subject_.other_reading = &other_reading_;
}

[[gnu::noinline]] void RequestMatcher::read_headless(const Request& request) {
  scratch_.start(0);
  subject_.host = {};
  subject_.path = {};
  if (request.kind != Request::Kind::handshake) return;
  std::string_view name = request.hello->server_name();
  if (name.ends_with('.')) name.remove_suffix(1);
  subject_.host = http::copy_in_lower_case(name, scratch_.buffer(SubjectScratch::Buffer::host));
  subject_.ja4 = request.hello->ja4();
}

[[gnu::noinline]] void RequestMatcher::sort_rules(std::span<uint32_t> rules) {
  if (rules.size() == 2) return std::swap(rules[0], rules[1]);
  std::ranges::sort(rules);
}

std::map<uint32_t, bool> RequestMatcher::match_with_excepted(const Subject& subject) const {
  std::map<uint32_t, bool> applies;
  matcher_for(subject).find(subject,
                            [&](uint32_t rule, bool excepted) { applies[rule] |= !excepted; });
  return applies;
}

}  // namespace headgate::policy
