#include "blocking_client.hpp"

#include <algorithm>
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

ServerReply BlockingClient::run(Command command) {
  const uint16_t slot = command.slot;
  ServerReply reply = client_.call(std::move(command), deadline_);
  if (reply.failed()) {
    throw base::Failure("redis: " + describe_failure(client_, slot, reply) + "; " +
                        remedy_for(reply));
  }
  return reply;
}

std::string describe_failure(const Client& client, uint16_t slot, const ServerReply& reply) {
  const std::string& server = client.server_of(slot);
  return server.empty() ? reply.text : server + ": " + reply.text;
}

bool is_refused_by_acl(const ServerReply& reply) {
  return std::ranges::any_of(
      std::array{"NOPERM", "The user executing the script", "ACL failure in script"},
      [&](const char* sign) { return reply.text.find(sign) != std::string::npos; });
}

std::string remedy_for(const ServerReply& reply) {
  if (is_refused_by_acl(reply)) {
    return "allow the user the commands and keys listed in docs/redis.md";
  }
  constexpr const char* log_in = "give the right user and password in redis.url";
  constexpr auto remedies = std::to_array<std::pair<std::string_view, const char*>>({
      {"redis.tls.key", "name the certificate's key: a readable PEM file without a passphrase"},
      {"redis.tls.", "name a readable file of PEM certificates"},
      {"certificate is for",
       "connect by a name in the certificate, or set redis.tls.server_name to one"},
      {"certificate has expired", "renew the server's certificate, or correct this host's clock"},
      {"certificate is not yet valid", "correct this host's clock, or the certificate's dates"},
      {"certificate is not trusted", "set redis.tls.ca to the file of the CA that signed it"},
      {"requires a client certificate", "set redis.tls.cert and redis.tls.key"},
      {"refuses the client certificate",
       "set redis.tls.cert to a current certificate from a CA that the server trusts"},
      {"TLS: ", "check that this is the server's TLS port; without TLS, use redis://"},
      {"NOAUTH", log_in},
      {"WRONGPASS", log_in},
      {"ERR AUTH", log_in},
      {"DB index", "name a database that exists in redis.url"},
      {"READONLY", "name the primary, or use redis.sentinel to follow it"},
      {"OOM", "raise maxmemory, or free some"},
      {"LOADING", "wait until it has loaded its data"},
      {"cluster support disabled", "this is no cluster: use redis.url"},
      {"CLUSTERDOWN", "mend the cluster, and set cluster-require-full-coverage no"},
      {"WRONGTYPE", "choose a redis.prefix that nothing else uses"},
      {"knows no master", "correct redis.sentinel.master"},
  });
  for (const auto& [sign, remedy] : remedies) {
    if (reply.text.find(sign) != std::string::npos) return remedy;
  }
  return "check that Redis 5 or later runs there and can be reached from this host; if it uses "
         "TLS, so must redis.url (rediss://)";
}

}  // namespace headgate::redis
