#pragma once

#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/policy/record.hpp"

namespace headgate::replay {

/// Writes decisions as lines of JSON.
class DecisionFile {
 public:
  /// "-" is standard output. Throws base::BadInput if it cannot be made.
  explicit DecisionFile(const std::string& path);

  /// Never throws, because the policy calls it. flush() tells of a failure.
  void add(const policy::Record& record);
  /// Throws base::Failure if anything could not be written.
  void flush();

 private:
  void write_pending();

  std::string name_;
  base::Descriptor file_;
  std::string pending_;
  int error_ = 0;
};

}  // namespace headgate::replay
