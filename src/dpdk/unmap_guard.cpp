#include "unmap_guard.hpp"

#include <rte_interrupts.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <utility>

namespace headgate::dpdk {
namespace {

std::mutex unmap_mutex;
std::function<void()> before_unmap;

}  // namespace

UnmapGuard::UnmapGuard(std::function<void()> wait_for_workers) {
  const std::scoped_lock lock(unmap_mutex);
  before_unmap = std::move(wait_for_workers);
}

UnmapGuard::~UnmapGuard() {
  const std::scoped_lock lock(unmap_mutex);
  before_unmap = nullptr;
}

// The program's definition takes the place of the C library's, for the drivers too.
extern "C" int munmap(void* address, size_t size) noexcept {
  if (rte_thread_is_intr() != 0) {
    const std::scoped_lock lock(unmap_mutex);
    if (before_unmap) before_unmap();
  }
  return static_cast<int>(syscall(SYS_munmap, address, size));
}

}  // namespace headgate::dpdk
