#include "blocking_client.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "headgate/base/error.hpp"

namespace headgate::redis {

BlockingClient::BlockingClient(const config::Redis& settings)
    : client_(settings),
      layout_(settings.prefix),
      deadline_(std::chrono::steady_clock::now() + 2 * settings.timeout + std::chrono::seconds(1)) {
}

Reply BlockingClient::run(Command command) {
  const uint16_t slot = command.slot;
  Reply reply = client_.call(std::move(command), deadline_);
  if (reply.failed()) {
    throw base::Failure("redis: " + describe_failure(client_, slot, reply) + "; " +
                        remedy_for(reply));
  }
  return reply;
}

std::string describe_failure(const Client& client, uint16_t slot, const Reply& reply) {
  const std::string& server = client.server_of(slot);
  return server.empty() ? reply.text : server + ": " + reply.text;
}

std::string remedy_for(const Reply& reply) {
  constexpr const char* log_in = "give the right user and password in redis.url";
  constexpr const char* allow = "allow the user the commands and keys listed in docs/redis.md";
  constexpr auto remedies = std::to_array<std::pair<std::string_view, const char*>>({
      {"NOAUTH", log_in},
      {"WRONGPASS", log_in},
      {"ERR AUTH", log_in},
      {"NOPERM", allow},
      {"The user executing the script", allow},
      {"ACL failure in script", allow},
      {"DB index", "name a database that exists in redis.url"},
      {"READONLY", "name the primary, or use redis.sentinel to follow it"},
      {"OOM", "raise maxmemory, or free some"},
      {"LOADING", "wait until it has loaded its data"},
      {"MOVED", "this is a cluster: list its nodes under redis.cluster"},
      {"cluster support disabled", "this is no cluster: use redis.url"},
      {"CLUSTERDOWN", "mend the cluster, and set cluster-require-full-coverage no"},
      {"WRONGTYPE", "choose a redis.prefix that nothing else uses"},
      {"knows no master", "correct redis.sentinel.master"},
  });
  for (const auto& [sign, remedy] : remedies) {
    if (reply.text.find(sign) != std::string::npos) return remedy;
  }
  return "check that Redis 5 or later runs there, without TLS, and can be reached from this host";
}

}  // namespace headgate::redis
