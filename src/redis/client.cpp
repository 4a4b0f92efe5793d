#include "client.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace headgate::redis {
namespace {

using Topology = config::Redis::Topology;

// MOVED, then ASK, then NOSCRIPT can all be honest; more is a loop.
constexpr unsigned max_resends = 5;
constexpr base::Duration min_discovery_interval = std::chrono::milliseconds(50);

std::vector<Words> make_greeting(const std::string& user, const std::string& password,
                                 unsigned database) {
  std::vector<Words> greeting;
  if (!user.empty()) {
    greeting.push_back({"AUTH", user, password});
  } else if (!password.empty()) {
    greeting.push_back({"AUTH", password});
  }
  if (database != 0) greeting.push_back({"SELECT", std::to_string(database)});
  return greeting;
}

/// Whether a new connection, to a name resolved afresh, may fare better. Before Redis 7 the code
/// of an error inside a script is not at the start of the text.
bool calls_for_reconnect(const ServerReply& reply) {
  return reply.kind == ServerReply::Kind::error &&
         std::ranges::any_of(
             std::array{"READONLY", "MASTERDOWN", "LOADING", "NOAUTH"},
             [&](const char* code) { return reply.text.find(code) != std::string::npos; });
}

/// "MOVED 3999 host:6381". An IPv6 host has no brackets, and an empty one is the sender's own.
std::optional<config::Endpoint> redirect_target(std::string_view text, const std::string& sender) {
  text.remove_prefix(text.rfind(' ') + 1);
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  config::Endpoint target{colon == 0 ? sender : std::string(text.substr(0, colon))};
  std::from_chars(text.data() + colon + 1, text.data() + text.size(), target.port);
  if (target.port == 0) return std::nullopt;
  return target;
}

timespec time_until(base::Instant until, base::Instant now) {
  const int64_t ns = until > now ? (until - now).count() : 0;
  return {.tv_sec = ns / 1'000'000'000, .tv_nsec = ns % 1'000'000'000};
}

}  // namespace

Client::Client(config::Redis settings)
    : settings_(std::move(settings)), needs_one_slot_(settings_.topology == Topology::cluster) {
  if (settings_.tls) group_.tls.emplace(*settings_.tls);
  owners_.resize(settings_.topology == Topology::cluster ? cluster_slots : 1);
  if (settings_.topology == Topology::single) {
    owners_[0] =
        &server_at(settings_.unix_socket.empty() ? settings_.addresses.at(0)
                                                 : config::Endpoint{settings_.unix_socket});
    return;
  }
  for (const config::Endpoint& address : settings_.addresses) {
    guides_.push_back(
        settings_.topology == Topology::cluster
            ? &server_at(address)
            : &sentinels_.emplace_back(
                  address, make_greeting(settings_.sentinel_user, settings_.sentinel_password, 0),
                  settings_.timeout, group_));
  }
}

void Client::send(Command command, OnReply on_reply) {
  auto request = std::make_shared<Request>(Request{std::move(command), std::move(on_reply)});
  if (ServerConnection* owner = owner_of(request->command.slot)) {
    dispatch(*owner, request);
  } else {
    unrouted_.push_back(std::move(request));
    discover();
  }
}

void Client::wait(base::Instant until, int wake_fd) {
  base::Instant now = std::chrono::steady_clock::now();
  if (now >= discover_at_) discover();
  until = std::min(until, discover_at_);
  polled_.assign(1, {.fd = wake_fd, .events = POLLIN});
  for (auto* connections : {&servers_, &sentinels_, &listeners_}) {
    for (ServerConnection& connection : *connections) {
      connection.flush();
      polled_.push_back(connection.interest());
      until = std::min(until, connection.next_deadline(now));
    }
  }
  const timespec sleep = time_until(group_.completions.empty() ? until : now, now);
  const int ready = ppoll(polled_.data(), polled_.size(), &sleep, nullptr);
  // A time-out needs proof that the sockets were quiet until then. A clock read after the sleep
  // would blame Redis for time in which this thread did not run.
  if (ready == 0 && group_.completions.empty()) now = std::max(now, until);
  size_t index = 1;
  for (auto* connections : {&servers_, &sentinels_, &listeners_}) {
    for (ServerConnection& connection : *connections)
      connection.advance(polled_[index++].revents, now);
  }
  run_handlers();
}

ServerReply Client::call(Command command, base::Instant deadline) {
  const auto result = std::make_shared<std::optional<ServerReply>>();
  send(std::move(command), [result](ServerReply reply) { *result = std::move(reply); });
  while (!*result && std::chrono::steady_clock::now() < deadline) wait(deadline);
  return std::move(*result).value_or(ServerReply::lost("no answer in time"));
}

const std::string& Client::server_of(uint16_t slot) const {
  static const std::string unknown;
  const ServerConnection* owner = owner_of(slot);
  return owner != nullptr ? owner->name() : unknown;
}

uint64_t Client::connection_changes() const {
  uint64_t changes = changes_of_forgotten_;
  for (const ServerConnection& server : servers_) changes += server.changes();
  return changes;
}

ServerConnection* Client::owner_of(uint16_t slot) const { return owners_[slot % owners_.size()]; }

ServerConnection& Client::server_at(const config::Endpoint& endpoint) {
  const auto known = std::ranges::find(servers_, endpoint, &ServerConnection::endpoint);
  if (known != servers_.end()) return *known;
  return servers_.emplace_back(
      endpoint, make_greeting(settings_.user, settings_.password, settings_.database),
      settings_.timeout, group_);
}

ServerConnection& Client::listener_at(const config::Endpoint& endpoint) {
  const auto known = std::ranges::find(listeners_, endpoint, &ServerConnection::endpoint);
  if (known != listeners_.end()) return *known;
  return listeners_.emplace_back(
      endpoint, make_greeting(settings_.user, settings_.password, settings_.database),
      settings_.timeout + Command::longest_block, group_);
}

void Client::dispatch(ServerConnection& server, const RequestPtr& request) {
  ServerConnection& line = request->command.blocks ? listener_at(server.endpoint()) : server;
  if (request->asking) line.send({"ASKING"}, [](const ServerReply&) {});
  ++commands_sent_;
  line.send(request->command.words, [this, &line, request](ServerReply reply) {
    on_answer(line, request, std::move(reply));
  });
}

void Client::on_answer(ServerConnection& server, const RequestPtr& request, ServerReply reply) {
  if (reply.kind == ServerReply::Kind::error && ++request->resends <= max_resends) {
    Command& command = request->command;
    if (reply.is_error("NOSCRIPT") && command.script != nullptr) {
      command.words[0] = "EVAL";  // Which also caches the script.
      command.words[1] = command.script->source();
      dispatch(server, request);
      return;
    }
    if (redirect(server, request, reply)) return;
  }
  needs_one_slot_ |= reply.is_error("CROSSSLOT");
  const bool misplaced = calls_for_reconnect(reply);
  if (misplaced) server.close(reply.text);
  if (misplaced || reply.kind == ServerReply::Kind::lost || reply.is_error("CLUSTERDOWN")) {
    // A listener only reads, so it would not notice that its server is no longer the right one.
    for (ServerConnection& listener : listeners_) {
      if (listener.endpoint() == server.endpoint()) listener.close(reply.text);
    }
    if (!guides_.empty() && !discovering_) {
      ++next_guide_;  // The last one may be cut off from the news.
      discover_at_ = std::min(discover_at_, discovered_at_ + min_discovery_interval);
    }
  }
  request->on_reply(std::move(reply));
}

bool Client::redirect(const ServerConnection& server, const RequestPtr& request,
                      const ServerReply& reply) {
  const bool moved = reply.is_error("MOVED ");
  if (settings_.topology == Topology::sentinel || !(moved || reply.is_error("ASK "))) return false;
  const auto target = redirect_target(reply.text, server.endpoint().host);
  if (!target) return false;
  if (settings_.topology == Topology::single) become_cluster();
  request->asking = !moved;
  // A redirection may give only an address. The slot map has the name that TLS must check.
  if (settings_.tls &&
      std::ranges::count(servers_, name_for(*target), &ServerConnection::endpoint) == 0) {
    redirected_.emplace_back(request, *target);
    discover();
  } else {
    follow(request, *target);
  }
  return true;
}

void Client::follow(const RequestPtr& request, const config::Endpoint& target) {
  ServerConnection& next = server_at(name_for(target));
  if (!request->asking) {
    owners_[request->command.slot] = &next;
    ++routes_version_;
    discover_at_ = std::min(discover_at_, discovered_at_ + min_discovery_interval);
  }
  dispatch(next, request);
}

config::Endpoint Client::name_for(const config::Endpoint& node) const {
  const auto alias = std::ranges::find(aliases_, node, &Alias::in_redirections);
  return alias != aliases_.end() ? alias->reached_as : node;
}

void Client::become_cluster() {
  ServerConnection* seed = owners_[0];
  settings_.topology = Topology::cluster;
  needs_one_slot_ = true;
  owners_.assign(cluster_slots, seed);
  guides_ = {seed};
  discover_at_ = {};
}

void Client::run_handlers() {
  const uint64_t routes_before = routes_version_;
  while (!group_.completions.empty()) {
    auto [on_reply, reply] = std::move(group_.completions.front());
    group_.completions.pop_front();
    on_reply(std::move(reply));
  }
  if (routes_version_ != routes_before) forget_unused_servers();
  if (listeners_.size() > 1)
    listeners_.remove_if([](const ServerConnection& one) { return one.idle(); });
}

}  // namespace headgate::redis
