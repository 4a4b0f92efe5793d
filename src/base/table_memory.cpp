#include "headgate/base/table_memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <string>

#include "headgate/base/error.hpp"

namespace headgate::base {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t huge_page_bytes = 2 << 20;

size_t whole_pages(size_t bytes) { return (bytes / page_bytes + 1) * page_bytes; }

}  // namespace

void* map_table(size_t bytes, Paging paging) {
  const size_t size = whole_pages(bytes);
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (paging == Paging::on_use ? MAP_NORESERVE : 0);
  const size_t slack = size >= huge_page_bytes ? huge_page_bytes : 0;
  void* mapped = mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapped == MAP_FAILED) {
    throw Failure("no memory for a table of " + std::to_string(bytes >> 20) +
                  " MiB; lower tables.connections or tables.keys");
  }
  char* table = static_cast<char*>(mapped);
  if (slack > 0) {
    // Only an aligned range can be a huge page, so map too much and give the ends back.
    const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % huge_page_bytes;
    table += lead;
    if (lead > 0) munmap(mapped, lead);
    munmap(table + size, slack - lead);
    madvise(table, size, MADV_HUGEPAGE);
  }
  if (paging == Paging::at_start) {
    for (size_t at = 0; at < size; at += page_bytes) static_cast<volatile char*>(table)[at] = 0;
  }
  return table;
}

void unmap_table(void* memory, size_t bytes) { munmap(memory, whole_pages(bytes)); }

}  // namespace headgate::base
