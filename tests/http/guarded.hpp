#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <stdexcept>
#include <string_view>

namespace headgate::test {

/// Memory between two unreadable stretches, so that a read outside an input is a crash.
class Guarded {
 public:
  Guarded() {
    void* memory = mmap(nullptr, total_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::runtime_error("mmap failed");
    room_ = static_cast<char*>(memory) + guard_bytes;
    if (mprotect(room_, room_bytes, PROT_READ | PROT_WRITE) != 0) {
      throw std::runtime_error("mprotect failed");
    }
  }
  ~Guarded() { munmap(room_ - guard_bytes, total_bytes); }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;

  std::string_view at_start(std::string_view text) { return place(text, 0); }
  std::string_view at_end(std::string_view text) { return place(text, room_bytes - text.size()); }

 private:
  static constexpr size_t guard_bytes = 64 << 10;  // Whole pages on any platform.
  static constexpr size_t room_bytes = 512 << 10;
  static constexpr size_t total_bytes = room_bytes + 2 * guard_bytes;

  std::string_view place(std::string_view text, size_t at) {
    return {room_ + at, text.copy(room_ + at, text.size())};
  }

  char* room_;
};

}  // namespace headgate::test
