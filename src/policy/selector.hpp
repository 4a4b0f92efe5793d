#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "headgate/http/target.hpp"
#include "rulebook.hpp"

namespace headgate::policy {

/// Works out a request's client, rules and keys. It holds the scratch space, so it is for one
/// thread.
class Selector {
 public:
  explicit Selector(const Rulebook& book);

  /// The client of a request whose peer is a trusted proxy.
  [[nodiscard]] base::Address client_behind_proxy(const Request& request) const;

  /// Its views last until the next call.
  Subject subject_of(const Request& request, base::Address client) {
    Subject subject{
        .client = client, .head = request.head, .regexes = &regexes_, .port = request.port};
    if (request.kind == Request::Kind::http) [[likely]] {
      // Only a line of a log can be this long, so a worker never allocates here.
      if (request.head->size > buffer_bytes_) [[unlikely]]
        size_buffers(request.head->size);
      subject.host = http::normal_host(*request.head, buffer(host_buffer));
      subject.path = http::normal_path(*request.head, buffer(path_buffer));
    } else if (request.kind == Request::Kind::handshake) {
      read_hello(*request.hello, subject);
    }
    return subject;
  }

  /// The indexes of the rules that apply, ascending. They last until the next call.
  std::span<const uint32_t> match(Request::Kind kind, const Subject& subject) {
    uint32_t* const found = found_.data();
    size_t count = 0;
    const uint64_t turn = ++turn_;
    book_.matchers[static_cast<size_t>(kind)].find(subject, [&](uint32_t rule, bool excepted) {
      if (!excepted && std::exchange(found_in_turn_[rule], turn) != turn) found[count++] = rule;
    });
    if (count > 1) std::sort(found, found + count);
    return {found, count};
  }

  void read_key(uint32_t index, const Subject& subject, Hit& hit) {
    const CompiledRule& rule = book_.rules[index];
    hit.rule = index;
    hit.plan = 0;
    hit.basis = Hit::Basis::key;
    if (!rule.key.hash(subject, value_buffer(), hit.bucket)) [[unlikely]] {
      lack_key(subject.client, hit);
    } else if (rule.by_plan) {
      find_plan(subject, hit);
    }
  }

  /// Completes a hit of basis `plan_unknown`.
  void assign_plan(std::optional<uint16_t> plan, base::Address client, Hit& hit);

  /// What the store calls a hit's key.
  limit::Name name_of(const Request& request, base::Address client, const Hit& hit);

  /// For a key's decoded values.
  std::span<char> value_buffer() { return buffer(key_buffer); }

 private:
  enum Buffer : uint8_t { host_buffer, path_buffer, key_buffer, buffer_count };

  std::span<char> buffer(Buffer which) { return {&buffers_[which * buffer_bytes_], buffer_bytes_}; }
  void size_buffers(size_t bytes);
  void read_hello(const tls::ClientHello& hello, Subject& subject);
  void find_plan(const Subject& subject, Hit& hit);
  void lack_key(base::Address client, Hit& hit);
  void count_by_address(base::Address client, Hit& hit);

  const Rulebook& book_;
  std::unique_ptr<char[]> buffers_;  // Only the pages that long heads reach are ever touched.
  size_t buffer_bytes_ = 0;
  std::vector<uint32_t> found_;
  std::vector<uint64_t> found_in_turn_;
  uint64_t turn_ = 0;
  RegexScanner regexes_;
};

}  // namespace headgate::policy
