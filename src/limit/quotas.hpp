#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "headgate/base/table_memory.hpp"
#include "headgate/limit/quota.hpp"

namespace headgate::limit {

/// How long a core may keep tokens or a note, and how often it looks for those that are overdue.
/// Together they are the default sync interval.
constexpr int64_t lease_ns = 8'000'000;
constexpr int64_t sweep_ns = 2'000'000;

/// Fewer tokens than this are drawn one at a time, which keeps slow keys exact on any worker.
constexpr int64_t min_lease = 8;

/// How long the report of a quiet key may wait: see quiet_wait_ns().
constexpr int64_t long_quiet_ns = 10'000'000'000;
constexpr int64_t short_quiet_ns = 1'000'000'000;

/// Every quota that a host has used. None is freed, so an entry that was last used many reloads ago
/// can still be read, and an entry names its quota in 16 bits.
class Quotas {
 public:
  const Quota& intern(const Spec& given);
  const Quota& operator[](uint16_t index) const { return *by_index_[index].quota; }

 private:
  struct Place {
    const Quota* quota;
  };

  Quota& add(const Spec& spec);

  std::mutex mutex_;
  std::map<Spec, Quota> by_spec_;
  base::TableMemory<Place> by_index_{size_t{1} << 16, base::Paging::on_use};
};

}  // namespace headgate::limit
