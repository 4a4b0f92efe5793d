// How the client learns from Sentinel or from a cluster which server holds what.

#include <algorithm>

#include "client.hpp"
#include "headgate/base/ascii.hpp"

namespace headgate::redis {
namespace {

// After a Sentinel failover the old primary may take writes for many seconds and give no sign, so
// the sentinels are asked often. A cluster node says MOVED.
constexpr base::Duration sentinel_interval = std::chrono::seconds(1);
constexpr base::Duration cluster_interval = std::chrono::seconds(10);

bool is_port(int64_t number) { return number > 0 && number <= UINT16_MAX; }

/// From a node of CLUSTER SLOTS: [endpoint, port, id, ["hostname" or "ip", value, ...]]. Empty if
/// it is the host that was asked. Certificates are mostly issued for names, so TLS prefers one.
std::string host_of(const ServerReply& node, bool prefers_name) {
  const auto detail = [&](std::string_view field) {
    for (size_t i = 0; i < node[3].items.size(); i += 2) {
      if (node[3][i].text == field) return node[3][i + 1].text;
    }
    return std::string();
  };
  if (node[0].text == "?") return detail("ip");  // It should announce a name, and has none.
  const bool by_name = prefers_name && !node[0].text.empty() && !detail("hostname").empty();
  return by_name ? detail("hostname") : node[0].text;
}

}  // namespace

void Client::discover() {
  discover_at_ = base::never;
  if (std::exchange(discovering_, true)) return;
  ask_guide(guides_.size());
}

void Client::ask_guide(size_t tries_left) {
  ServerConnection& guide = *guides_[next_guide_ % guides_.size()];
  const bool cluster = sentinels_.empty();
  const Words question = cluster ? Words{"CLUSTER", "SLOTS"}
                                 : Words{"SENTINEL", "get-master-addr-by-name", settings_.master};
  ++commands_sent_;
  guide.send(question, [this, &guide, cluster, tries_left](const ServerReply& reply) {
    std::optional<std::string> failure = reply.text;
    if (!reply.failed()) failure = cluster ? take_slots(guide, reply) : take_primary(reply);
    if (!failure) {
      finish_discovery("no node serves the slot");
      return;
    }
    ++next_guide_;
    if (tries_left > 1) {
      ask_guide(tries_left - 1);
    } else {
      finish_discovery((cluster ? "node " : "sentinel ") + guide.name() + ": " + *failure);
    }
  });
}

std::optional<std::string> Client::take_primary(const ServerReply& reply) {
  const int64_t port = reply[1].number();
  if (!is_port(port)) return "knows no master \"" + base::printable(settings_.master) + '"';
  ServerConnection* old_primary = owners_[0];
  set_owners({&server_at({reply[0].text, static_cast<uint16_t>(port)})});
  if (old_primary != nullptr && old_primary != owners_[0]) old_primary->close("failed over");
  return std::nullopt;
}

std::optional<std::string> Client::take_slots(const ServerConnection& guide,
                                              const ServerReply& reply) {
  if (reply.items.empty()) return "knows of no assigned slots";
  std::vector<ServerConnection*> owners(cluster_slots);
  aliases_.clear();
  for (const ServerReply& range : reply.items) {
    const int64_t first = range[0].integer;
    const int64_t last = range[1].integer;
    const int64_t port = range[2][1].integer;
    if (first < 0 || first > last || last >= cluster_slots || !is_port(port)) {
      return "sent a malformed slot map";
    }
    const config::Endpoint given{range[2][0].text, static_cast<uint16_t>(port)};
    const std::string host = host_of(range[2], settings_.tls.has_value());
    ServerConnection& owner = server_at({host.empty() ? guide.endpoint().host : host, given.port});
    if (given.host != owner.endpoint().host) aliases_.push_back({given, owner.endpoint()});
    std::fill(owners.begin() + first, owners.begin() + last + 1, &owner);
    if (std::ranges::find(guides_, &owner) == guides_.end()) guides_.push_back(&owner);
  }
  set_owners(std::move(owners));
  return std::nullopt;
}

void Client::set_owners(std::vector<ServerConnection*> owners) {
  if (owners == owners_) return;
  owners_ = std::move(owners);
  ++routes_version_;
}

void Client::finish_discovery(const std::string& failure) {
  discovering_ = false;
  discovered_at_ = std::chrono::steady_clock::now();
  discover_at_ = discovered_at_ + (sentinels_.empty() ? cluster_interval : sentinel_interval);
  for (const auto& [request, target] : std::exchange(redirected_, {})) follow(request, target);
  for (const RequestPtr& request : std::exchange(unrouted_, {})) {
    if (ServerConnection* owner = owner_of(request->command.slot)) {
      dispatch(*owner, request);
    } else {
      group_.completions.emplace_back(std::move(request->on_reply), ServerReply::lost(failure));
    }
  }
}

void Client::forget_unused_servers() {
  servers_.remove_if([this](ServerConnection& server) {
    const bool configured =
        std::ranges::find(settings_.addresses, server.endpoint()) != settings_.addresses.end();
    if (configured || !server.idle() || std::ranges::find(owners_, &server) != owners_.end()) {
      return false;
    }
    std::erase(guides_, &server);
    changes_of_forgotten_ += server.changes() + 1;
    return true;
  });
}

}  // namespace headgate::redis
