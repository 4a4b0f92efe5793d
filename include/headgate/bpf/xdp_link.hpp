#pragma once

#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/bpf/program.hpp"

namespace headgate::bpf {

/// An XDP program on an interface, for as long as this object lasts. The kernel detaches it when
/// the process ends, however that happens.
class XdpLink {
 public:
  /// In the driver if that will take it, and otherwise where the kernel's stack begins. Throws
  /// base::Failure.
  XdpLink(const Program& program, const std::string& interface, int index);

  [[nodiscard]] bool is_in_driver() const { return is_in_driver_; }

 private:
  base::Descriptor link_;
  bool is_in_driver_ = false;
};

}  // namespace headgate::bpf
