#include "headgate/state/state_directory.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <future>
#include <utility>

#include "file_kinds.hpp"
#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/limit/limiter.hpp"

namespace headgate::state {
namespace {

/// Time for the process before this one to finish saving.
constexpr base::Duration lock_patience = std::chrono::seconds(3);
/// By then Linux has given up on a peer that does not answer (tcp_retries2).
constexpr base::Duration max_connection_age = std::chrono::minutes(15);

template <class T>
Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

Bytes take(Bytes& bytes, size_t size) {
  if (size > bytes.size()) throw base::BadInput("it is damaged");
  return std::exchange(bytes, bytes.subspan(size)).first(size);
}

struct SavedSecret {
  base::Hasher::Secret secret;
  uint64_t sample;  ///< A release with another hash function would find no saved key again.
};

uint64_t sample_hash(const base::Hasher::Secret& secret) {
  const base::Hasher hasher(secret);
  return hasher.text("a text that is longer than one block of the hash", hasher.words(1, 2, 3));
}

using BootId = std::array<char, 36>;

BootId boot_id() {
  BootId id{};
  std::ifstream("/proc/sys/kernel/random/boot_id").read(id.data(), id.size());
  return id;
}

void restore_bans(policy::AccessList& access, Bytes bytes, base::Duration age) {
  const base::Now now = base::read_clocks();
  // The fleet may have lifted these, and forgotten that it did.
  const bool drop_global = age >= policy::AccessEntry::tombstone_life;
  std::vector<policy::AccessEntry> entries;
  while (!bytes.empty()) {
    const size_t size = take(bytes, 1)[0];
    auto entry = policy::decode_access_entry(base::as_text(take(bytes, size)), now.unix_offset);
    if (!entry) throw base::BadInput("it is damaged");
    if (!drop_global || !policy::is_global(entry->kind)) entries.push_back(*std::move(entry));
  }
  access.restore(entries, now.mono);
}

}  // namespace

StateDirectory::StateDirectory(const std::optional<std::string>& directory) {
  if (!directory) return;
  files_ = std::make_unique<StateFiles>(*directory, lock_patience);
  const bool known = files_->read(secret_file, [this](Bytes bytes, base::Duration) {
    const auto saved = base::load<SavedSecret>(take(bytes, sizeof(SavedSecret)).data());
    if (saved.sample != sample_hash(saved.secret)) {
      throw base::BadInput("it is from a release that hashes keys differently");
    }
    secret_ = saved.secret;
  });
  if (known) return;
  for (const FileKind& kind : {counts_file, connections_file}) {
    files_->set_aside(kind, "the secret that it was written with is gone");
  }
}

StateDirectory::~StateDirectory() = default;

void StateDirectory::save_secret() const {
  const SavedSecret saved{secret_, sample_hash(secret_)};
  files_->write(secret_file, [&](const Sink& sink) { sink(bytes_of(saved)); });
}

base::Hasher StateDirectory::hasher(std::string_view purpose) const {
  const auto digest = base::sha256(std::string(base::as_text(secret_)).append(purpose));
  return base::Hasher(base::load<base::Hasher::Secret>(digest.data()));
}

void StateDirectory::restore(policy::Policy& policy) const {
  if (!files_) return;
  auto bans = std::async(std::launch::async | std::launch::deferred, [&] {
    return files_->read(bans_file, [&](Bytes bytes, base::Duration age) {
      restore_bans(policy.access(), bytes, age);
    });
  });
  size_t keys = 0;
  const bool has_counts = files_->read(counts_file, [&](Bytes bytes, base::Duration) {
    keys = policy.limiter().restore(bytes, base::read_clocks());
  });
  if (!bans.get() && !has_counts) return;
  const policy::AccessList::Stats listed = policy.access().stats();
  spdlog::info("state_dir: restored keys: {}, bans: {}, exemptions: {}", keys, listed.bans,
               listed.exemptions);
}

void StateDirectory::restore_connections(size_t workers, const RestoreWorker& restore) const {
  if (!files_) return;
  files_->read(connections_file, [&](Bytes bytes, base::Duration age) {
    const bool same_boot = base::load<BootId>(take(bytes, sizeof(BootId)).data()) == boot_id();
    std::vector<Bytes> by_worker;
    while (!bytes.empty()) {
      const auto size = base::load<uint64_t>(take(bytes, sizeof(uint64_t)).data());
      by_worker.push_back(take(bytes, size));
    }
    if (!files_->remove(connections_file)) throw base::BadInput("it cannot be deleted");
    if (!same_boot || age > max_connection_age) return;
    if (by_worker.size() != workers) {
      spdlog::warn("state_dir: connections are not restored: they were saved by {} workers, not {}",
                   by_worker.size(), workers);
      return;
    }
    size_t restored = 0;
    for (size_t worker = 0; worker < workers; ++worker) {
      try {
        restored += restore(worker, by_worker[worker]);
      } catch (const base::BadInput& error) {
        spdlog::warn("state_dir: a worker's connections are not restored: {}", error.what());
      }
    }
    spdlog::info("state_dir: restored connections: {}", restored);
  });
}

void StateDirectory::save_connections(std::span<const std::vector<uint8_t>> by_worker) const {
  if (!files_ || by_worker.empty()) return;
  try {
    files_->write(connections_file, [&](const Sink& sink) {
      sink(bytes_of(boot_id()));
      for (const std::vector<uint8_t>& saved : by_worker) {
        sink(bytes_of(uint64_t{saved.size()}));
        sink(saved);
      }
    });
  } catch (const base::Failure& error) {
    spdlog::warn("state_dir: {}", error.what());
  }
}

}  // namespace headgate::state
