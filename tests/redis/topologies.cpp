#include "topologies.hpp"

#include <stdexcept>

namespace headgate::redis::lab {
namespace {

void await(const char* what, const std::function<bool()>& condition) {
  if (!eventually(condition)) throw std::runtime_error(std::string("timed out: ") + what);
}

ServerReply must(ServerReply reply) {
  if (reply.failed()) throw std::runtime_error(reply.text);
  return reply;
}

std::string node_id(const Server& node) { return must(node({"CLUSTER", "MYID"})).text; }

void meet(const Server& node, const Server& other) {
  must(node({"CLUSTER", "MEET", "127.0.0.1", std::to_string(other.port()),
             std::to_string(other.bus_port())}));
}

}  // namespace

Cluster::Cluster(unsigned size, const std::string& directives) {
  for (unsigned index = 0; index < size; ++index) {
    nodes_.emplace_back("cluster-require-full-coverage no\n" + directives,
                        Server::Role::cluster_node);
  }
  for (unsigned index = 0; index < size; ++index) {
    Words assign{"CLUSTER", "ADDSLOTS"};
    for (unsigned slot = 0; slot < cluster_slots; ++slot) {
      if (first_owner_of(slot) == index) assign.push_back(std::to_string(slot));
    }
    must(nodes_[index](assign));
    must(nodes_[index]({"CLUSTER", "SET-CONFIG-EPOCH", std::to_string(index + 1)}));
  }
  for (unsigned index = 0; index < size; ++index) {
    for (unsigned other = 0; other < index; ++other) meet(nodes_[index], nodes_[other]);
  }
  for (const Server& node : nodes_) {
    await("the cluster forms", [&] {
      return node({"CLUSTER", "SLOTS"}).items.size() == size &&
             node({"CLUSTER", "INFO"}).text.starts_with("cluster_state:ok");
    });
  }
}

config::Redis Cluster::settings() const {
  config::Redis settings = nodes_.front().settings();
  settings.topology = config::Redis::Topology::cluster;
  return settings;
}

size_t Cluster::first_owner_of(uint16_t slot) const { return slot * nodes_.size() / cluster_slots; }

Server& Cluster::add_replica_of(size_t index) {
  Server& replica =
      replicas_.emplace_back("cluster-require-full-coverage no", Server::Role::cluster_node);
  for (const Server& node : nodes_) meet(replica, node);
  await("the replica learns of its primary",
        [&] { return !replica({"CLUSTER", "REPLICATE", node_id(nodes_[index])}).failed(); });
  await("the replica syncs", [&] { return replica.info("master_link_status") == "up"; });
  for (const Server& node : nodes_) {
    await("the replica is known", [&] {
      return node({"CLUSTER", "NODES"}).text.find(node_id(replica)) != std::string::npos;
    });
  }
  return replica;
}

void Cluster::begin_move(uint16_t slot, size_t from, size_t to) {
  const std::string number = std::to_string(slot);
  must(nodes_[to]({"CLUSTER", "SETSLOT", number, "IMPORTING", node_id(nodes_[from])}));
  must(nodes_[from]({"CLUSTER", "SETSLOT", number, "MIGRATING", node_id(nodes_[to])}));
}

void Cluster::finish_move(uint16_t slot, size_t from, size_t to) {
  const std::string number = std::to_string(slot);
  for (const ServerReply& key :
       must(nodes_[from]({"CLUSTER", "GETKEYSINSLOT", number, "100000"})).items) {
    must(nodes_[from](
        {"MIGRATE", "127.0.0.1", std::to_string(nodes_[to].port()), key.text, "0", "10000"}));
  }
  for (const size_t index : {to, from}) {
    must(nodes_[index]({"CLUSTER", "SETSLOT", number, "NODE", node_id(nodes_[to])}));
  }
}

Watched::Watched()
    : replica("replicaof 127.0.0.1 " + std::to_string(primary.port())),
      sentinel("", Server::Role::sentinel) {
  // A sentinel looks for replicas at once, and then only every ten seconds.
  await("the replica syncs", [this] { return replica.info("master_link_status") == "up"; });
  must(sentinel({"SENTINEL", "MONITOR", "main", "127.0.0.1", std::to_string(primary.port()), "1"}));
}

config::Redis Watched::settings() const {
  config::Redis settings = sentinel.settings();
  settings.topology = config::Redis::Topology::sentinel;
  settings.master = "main";
  return settings;
}

void Watched::fail_over() {
  await("a failover starts",
        [this] { return !sentinel({"SENTINEL", "FAILOVER", "main"}).failed(); });
  await("the replica is promoted", [this] {
    return sentinel({"SENTINEL", "get-master-addr-by-name", "main"})[1].text ==
           std::to_string(replica.port());
  });
}

}  // namespace headgate::redis::lab
