#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>

struct bpf_object;

namespace headgate::bpf {

/// One of Headgate's programs and its maps, in the kernel. Every function throws base::Failure.
class Program {
 public:
  /// `setting` becomes the program's one constant. The `unused` maps get room for one entry.
  Program(std::span<const uint8_t> image, uint32_t setting,
          std::initializer_list<const char*> unused = {});

  [[nodiscard]] int fd() const;
  [[nodiscard]] int map_fd(const char* name) const;

  struct Trial {
    uint32_t verdict = 0;
    std::chrono::nanoseconds each{};
  };
  /// Has the kernel run it on a frame that no interface sees.
  [[nodiscard]] Trial try_on(std::span<const uint8_t> frame, int repeat = 1) const;

 private:
  std::unique_ptr<bpf_object, void (*)(bpf_object*)> object_;
};

}  // namespace headgate::bpf
