#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "headgate/policy/policy.hpp"

namespace headgate::control {

/// Keeps the policy's blocklist equal to what the files of `deny_files` hold, on a thread of its
/// own. A file that is missing, empty or half written keeps the entries that it last had.
class DenyFiles {
 public:
  /// The files are in force when it returns.
  explicit DenyFiles(policy::Policy& policy);
  ~DenyFiles();
  DenyFiles(const DenyFiles&) = delete;
  DenyFiles& operator=(const DenyFiles&) = delete;

  /// Looks at the files now, and reads those that a reload has added. Any thread may call it.
  void refresh();
  /// How many files are of no use as they are now.
  [[nodiscard]] uint32_t failing() const { return failing_; }

 private:
  class File;

  policy::Policy& policy_;
  std::atomic<uint32_t> failing_{0};
  std::mutex mutex_;  // Guards the next two.
  std::shared_ptr<const config::Config> config_;
  std::list<File> files_;
  std::jthread thread_;
};

}  // namespace headgate::control
