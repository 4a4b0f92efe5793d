#include "top.hpp"

#include <nlohmann/json.hpp>

namespace headgate::control {
namespace {

constexpr size_t top_rows = 50;

Json rows_json(const std::vector<policy::TopClient>& clients) {
  Json list = Json::array();
  for (const policy::TopClient& client : clients) {
    list.push_back({{"client", base::to_string(client.client)},
                    {"requests", client.requests},
                    {"refused", client.refused}});
  }
  return list;
}

Json rows_json(const std::vector<policy::TopKey>& keys) {
  Json list = Json::array();
  for (const policy::TopKey& key : keys) {
    list.push_back({{"key", key.key}, {"requests", key.requests}, {"refused", key.refused}});
  }
  return list;
}

Json rankings_json(const auto& top) {
  return {{"heaviest", rows_json(top.heaviest)}, {"most_refused", rows_json(top.most_refused)}};
}

}  // namespace

Json top_json(const policy::Policy& policy) {
  const policy::Top top = policy.top(top_rows);
  // Appended without a look-up, which is linear in an ordered object. The names are unique.
  Json::object_t rules;
  for (const policy::TopKeys& keys : top.rules) rules.emplace_back(keys.rule, rankings_json(keys));
  Json json = rankings_json(top);
  json["rules"] = std::move(rules);
  return json;
}

}  // namespace headgate::control
