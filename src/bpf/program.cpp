#include "headgate/bpf/program.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstring>

#include "headgate/base/error.hpp"

namespace headgate::bpf {

Program::Program(std::span<const uint8_t> image, uint32_t setting,
                 std::initializer_list<const char*> unused)
    : object_(nullptr, bpf_object__close) {
  libbpf_set_print(nullptr);  // It would print pages; every failure is reported by its errno.
  object_.reset(bpf_object__open_mem(image.data(), image.size(), nullptr));
  int error = object_ ? 0 : -errno;
  if (error == 0) {
    for (const char* name : unused) {
      bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), name), 1);
    }
    bpf_map* constants = bpf_object__find_map_by_name(object_.get(), ".rodata.setting");
    error = bpf_map__set_initial_value(constants, &setting, sizeof setting);
  }
  if (error == 0) error = bpf_object__load(object_.get());
  if (error != 0) {
    throw base::Failure(fmt::format(
        "the kernel will not load Headgate's BPF programs: {}; af_xdp needs root and Linux 5.11 or "
        "later, or else set driver: af_packet",
        std::strerror(-error)));
  }
}

int Program::fd() const {
  return bpf_program__fd(bpf_object__next_program(object_.get(), nullptr));
}

int Program::map_fd(const char* name) const {
  return bpf_object__find_map_fd_by_name(object_.get(), name);
}

Program::Trial Program::try_on(std::span<const uint8_t> frame, int repeat) const {
  bpf_test_run_opts run{};
  run.sz = sizeof run;
  run.data_in = frame.data();
  run.data_size_in = frame.size();
  run.repeat = repeat;
  if (const int error = bpf_prog_test_run_opts(fd(), &run); error != 0) {
    throw base::Failure(fmt::format("cannot try a BPF program: {}", std::strerror(-error)));
  }
  return {run.retval, std::chrono::nanoseconds(run.duration)};
}

}  // namespace headgate::bpf
