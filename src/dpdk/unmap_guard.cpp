#include "unmap_guard.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <span>
#include <string_view>
#include <utility>

#include "headgate/base/error.hpp"

namespace headgate::dpdk {
namespace {

std::mutex unmap_mutex;
std::function<void()> before_unmap;

int guarded_munmap(void* address, size_t size) {
  const std::scoped_lock lock(unmap_mutex);
  if (before_unmap) before_unmap();
  return munmap(address, size);
}

/// Finds the entry of the memif driver's global offset table through which it calls munmap(). The
/// driver is bound when it is loaded, so the entry lies in its RELRO segment and has that address.
int find_munmap_entry(dl_phdr_info* library, size_t, void* found) {
  if (std::string_view(library->dlpi_name).find("librte_net_memif") == std::string_view::npos) {
    return 0;
  }
  for (const ElfW(Phdr) & segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    auto* first = reinterpret_cast<void**>(library->dlpi_addr + segment.p_vaddr);
    for (void*& entry : std::span(first, segment.p_memsz / sizeof(void*))) {
      if (entry == dlsym(RTLD_DEFAULT, "munmap")) *static_cast<void***>(found) = &entry;
    }
  }
  return 1;
}

void redirect_memif_munmap() {
  void** entry = nullptr;
  dl_iterate_phdr(find_munmap_entry, static_cast<void*>(&entry));
  const size_t page_size = getpagesize();
  char* page = reinterpret_cast<char*>(entry) - reinterpret_cast<uintptr_t>(entry) % page_size;
  if (entry == nullptr || mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) {
    throw base::Failure(
        "cannot guard the memif driver against a peer that leaves; install Debian's build of it");
  }
  *entry = reinterpret_cast<void*>(guarded_munmap);
  mprotect(page, page_size, PROT_READ);
}

}  // namespace

UnmapGuard::UnmapGuard(std::function<void()> wait_for_workers) {
  redirect_memif_munmap();
  const std::scoped_lock lock(unmap_mutex);
  before_unmap = std::move(wait_for_workers);
}

UnmapGuard::~UnmapGuard() {
  const std::scoped_lock lock(unmap_mutex);
  before_unmap = nullptr;
}

}  // namespace headgate::dpdk
