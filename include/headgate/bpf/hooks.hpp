#pragma once

#include <optional>
#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/bpf/program.hpp"

namespace headgate::bpf {

/// The TC program that sends every frame out of another interface. Index zero drops them all.
Program load_bypass(int other_interface_index);

/// A file in memory with the XDP program for DPDK's driver to attach. It passes everything.
base::Descriptor placeholder_file();

/// Headgate's XDP program and TC ingress filter on one interface. Both outlive the process, and a
/// later one knows them by name, so nothing is pinned and no bpffs is needed. Another program's
/// hooks are never changed. Every function throws base::Failure.
class Hooks {
 public:
  Hooks(std::string interface, int index) : interface_(std::move(interface)), index_(index) {}

  struct Foreign {
    std::string text;
    std::string remedy;
  };
  /// Another program's hook in a place that Headgate needs.
  [[nodiscard]] std::optional<Foreign> in_the_way() const;
  /// Another program's ingress hook that can stay, but will miss the traffic.
  [[nodiscard]] std::optional<Foreign> overshadowed() const;
  [[nodiscard]] bool any_attached() const;

  /// Both take the place of what Headgate had there in one step, so that no frame finds neither.
  void attach_tc(const Program& program) const;
  void attach_xdp(const Program& program) const;

  void detach_xdp() const;
  /// Also removes the qdisc, if Headgate added it and nobody else uses it.
  void detach_all() const;

 private:
  void check(int error, const char* attempt) const;

  std::string interface_;
  int index_;
};

}  // namespace headgate::bpf
