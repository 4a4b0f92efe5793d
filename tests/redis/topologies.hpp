#pragma once

#include <deque>
#include <string>

#include "server.hpp"

namespace headgate::redis::lab {

/// Primaries with equal shares of the slots. Each serves on while another is dead.
class Cluster {
 public:
  explicit Cluster(unsigned size, const std::string& directives = "");

  [[nodiscard]] config::Redis settings() const;
  Server& operator[](size_t index) { return nodes_[index]; }
  [[nodiscard]] size_t first_owner_of(uint16_t slot) const;

  /// Returns once every node knows it.
  Server& add_replica_of(size_t index);

  /// Between the two, the slot's keys that exist stay where they are and new ones draw ASK.
  void begin_move(uint16_t slot, size_t from, size_t to);
  void finish_move(uint16_t slot, size_t from, size_t to);

 private:
  std::deque<Server> nodes_;
  std::deque<Server> replicas_;
};

/// A primary, its replica and one sentinel that knows them as "main".
struct Watched {
  Watched();

  [[nodiscard]] config::Redis settings() const;
  /// Returns once the sentinel names the replica.
  void fail_over();

  Server primary;
  Server replica;
  Server sentinel;
};

}  // namespace headgate::redis::lab
