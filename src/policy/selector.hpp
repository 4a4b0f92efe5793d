#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "request_reader.hpp"
#include "rulebook.hpp"

namespace headgate::policy {

/// Works out a request's client, rules and keys. It holds the scratch space, so it is for one
/// thread.
class Selector {
 public:
  explicit Selector(const Rulebook& book);

  Subject subject_of(const Request& request, base::Address client) {
    return reader.read(request, client);
  }

  void read_key(uint32_t index, const Subject& subject, Hit& hit) {
    const CompiledRule& rule = book_.rules[index];
    hit.rule = index;
    hit.plan = 0;
    hit.basis = Hit::Basis::key;
    Key key;
    rule.key.read(subject, [&](const Key& each) { key = each.variant == 0 ? each : key; });
    hit.bucket = key.hash ^ rule.salts[0];
    hit.plan_key = key.plan_id;
    if (key.status != Key::Status::present) [[unlikely]] {
      lack_key(subject.client, hit);
    } else if (rule.by_plan) {
      find_plan(subject, hit);
    }
  }

  /// Completes a hit of basis `plan_unknown`.
  void assign_plan(std::optional<uint16_t> plan, base::Address client, Hit& hit);

  /// What the store calls a hit's key.
  limit::Name name_of(const Request& request, base::Address client, const Hit& hit);

  RequestReader reader;

 private:
  void find_plan(const Subject& subject, Hit& hit);
  void lack_key(base::Address client, Hit& hit);
  void count_by_address(base::Address client, Hit& hit);

  const Rulebook& book_;
};

}  // namespace headgate::policy
