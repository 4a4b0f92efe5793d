#include "request_matcher.hpp"

#include <algorithm>

#include "headgate/http/target.hpp"

namespace headgate::policy {

RequestMatcher::RequestMatcher(const RuleIndex& index)
    : index_(index),
      found_(2 * std::ranges::max_element(index.matchers_, {}, &Matcher::room)->room() + 1,
             base::Paging::on_use),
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

/// Adds the rules of any other reading to those of the first, and puts each once in order.
[[gnu::noinline]] std::span<uint32_t> RequestMatcher::complete(const Subject& subject,
                                                               std::span<uint32_t> rules,
                                                               bool heeds_exceptions) const {
  uint32_t* const first = rules.data();
  uint32_t* end = first + rules.size();
  if (subject.other_reading != nullptr)
    end = matcher_for(subject).find(subject, *subject.other_reading, end, heeds_exceptions);
  if (end == first + 2 && first[0] > first[1]) {
    std::swap(first[0], first[1]);
    return {first, end};
  }
  std::sort(first, end);
  return {first, std::unique(first, end)};
}

std::map<uint32_t, bool> RequestMatcher::match_with_excepted(const Subject& subject) {
  uint32_t* const end = matcher_for(subject).find(subject, subject, found_.data(), false);
  std::map<uint32_t, bool> applies;
  for (const uint32_t rule : complete(subject, {found_.data(), end}, false)) applies[rule] = false;
  for (const uint32_t rule : match(subject)) applies[rule] = true;
  return applies;
}

}  // namespace headgate::policy
