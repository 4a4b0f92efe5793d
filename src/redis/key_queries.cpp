#include "key_queries.hpp"

#include <algorithm>
#include <array>

#include "batch.hpp"
#include "headgate/base/error.hpp"
#include "scripts.hpp"

namespace headgate::redis {

std::vector<limit::Answer> read_counts(BlockingClient& client,
                                       std::span<const limit::Call> questions) {
  // By group, since the server may be a cluster.
  std::array<std::vector<size_t>, limit::group_count> groups;
  for (size_t i = 0; i < questions.size(); ++i)
    groups[limit::group_of(questions[i].name)].push_back(i);
  std::vector<limit::Answer> answers(questions.size());
  for (std::span<const size_t> rest : groups) {
    while (!rest.empty()) {
      const auto some = rest.first(std::min(rest.size(), max_batch_calls));
      rest = rest.subspan(some.size());
      Batch batch(client.layout());
      for (const size_t index : some) batch.add(questions[index]);
      const auto read = read_answers(client.run(std::move(batch).once()), some.size());
      if (!read)
        throw base::Failure(
            "redis: the answer holds no counts; check that redis.url names a Redis");
      for (size_t i = 0; i < some.size(); ++i) answers[some[i]] = (*read)[i];
    }
  }
  return answers;
}

std::vector<std::optional<std::string>> read_plans(BlockingClient& client,
                                                   std::span<const std::string> api_keys) {
  std::vector<std::optional<std::string>> plans(api_keys.size());
  if (api_keys.empty()) return plans;
  Words words{"HMGET", client.layout().plans()};
  for (const std::string& key : api_keys) words.push_back(plan_field(key));
  const ServerReply reply = client.run(Command::on_key(std::move(words)));
  for (size_t i = 0; i < plans.size(); ++i) {
    if (reply[i].kind == ServerReply::Kind::text) plans[i] = reply[i].text;
  }
  return plans;
}

Command plans_command(const Layout& layout, Words arguments) {
  return Command::run(plans_script(), {layout.plans(), layout.lapse_times(), layout.lapse_terms()},
                      std::move(arguments));
}

}  // namespace headgate::redis
