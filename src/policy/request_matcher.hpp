#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <span>

#include "headgate/base/table_memory.hpp"
#include "rule_index.hpp"
#include "subject.hpp"

namespace headgate::policy {

/// Works out a request's client and rules. It holds the scratch space, so it is for one thread.
/// What it returns lasts until the next read().
class RequestMatcher {
 public:
  explicit RequestMatcher(const RuleIndex& index);
  RequestMatcher(const RequestMatcher&) = delete;
  RequestMatcher& operator=(const RequestMatcher&) = delete;

  const Subject& read(const Request& request) {
    subject_.behind_proxy = index_.trusted_.contains(request.peer);
    subject_.client = subject_.behind_proxy ? client_behind_proxy(request) : request.peer;
    return read_content(request);
  }
  /// For a request that was read before, and so has a known client.
  const Subject& read(const Request& request, base::Address client) {
    subject_.behind_proxy = index_.trusted_.contains(request.peer);
    subject_.client = client;
    return read_content(request);
  }

  SubjectScratch& scratch() { return scratch_; }

  /// The indexes of the rules that apply, ascending.
  std::span<const uint32_t> match(const Subject& subject) {
    uint32_t* const found = found_.data();
    const std::span rules(found, matcher_for(subject).find(subject, subject, found));
    const bool is_final = subject.other_reading == nullptr &&
                          std::ranges::adjacent_find(rules, std::greater_equal()) == rules.end();
    return is_final ? rules : complete(subject, rules, true);
  }

  /// Each rule whose `match` holds, and whether it applies or is excepted. It allocates.
  [[nodiscard]] std::map<uint32_t, bool> match_with_excepted(const Subject& subject);

 private:
  [[nodiscard]] const Matcher& matcher_for(const Subject& subject) const {
    constexpr auto http = Request::Kind::http;  // Whose place is then worked out when compiling.
    return subject.kind == http ? index_.matchers_[static_cast<size_t>(http)]
                                : index_.matchers_[static_cast<size_t>(subject.kind)];
  }

  [[nodiscard]] base::Address client_behind_proxy(const Request& request) const {
    const base::Address hop = request.proxied != nullptr ? *request.proxied : request.peer;
    const bool may_forward = request.kind == Request::Kind::http &&
                             (request.proxied == nullptr || index_.trusted_.contains(hop));
    return may_forward ? index_.client_header_.client(*request.head, hop, index_.trusted_) : hop;
  }

  const Subject& read_content(const Request& request) {
    subject_.head = request.head;
    subject_.other_reading = nullptr;
    subject_.port = request.port;
    subject_.kind = request.kind;
    if (request.kind != Request::Kind::http) {
      read_headless(request);
      return subject_;
    }
    const http::RequestHead& head = *request.head;
    scratch_.start(head.size);
    subject_.host = head.host;
    subject_.path = head.path;
    if (!head.host_is_lower || !head.path_is_normal) [[unlikely]]
      normalise(head);
    return subject_;
  }

  void normalise(const http::RequestHead& head);
  void read_headless(const Request& request);
  std::span<uint32_t> complete(const Subject& subject, std::span<uint32_t> rules,
                               bool heeds_exceptions) const;

  const RuleIndex& index_;
  Subject subject_;
  base::TableMemory<uint32_t> found_;
  SubjectScratch scratch_;
  Subject other_reading_;
};

}  // namespace headgate::policy
