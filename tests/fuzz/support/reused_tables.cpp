#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#include "headgate/base/table_memory.hpp"

// Stands in for base::map_table(), by the linker's --wrap. Each input has a new engine, whose
// mappings would cost more than its frames. Small tables come from the heap, where AddressSanitizer
// also sees past their ends, and large ones are used again.
namespace headgate::test {
namespace {

constexpr size_t page_bytes = 4096;
constexpr size_t largest_on_heap = 4 * page_bytes;

std::multimap<size_t, void*>& unused_tables() {
  static auto& by_size = *new std::multimap<size_t, void*>;  // Static policies outlive a static.
  return by_size;
}

void clear_touched_pages(void* table, size_t bytes) {
  std::vector<unsigned char> is_resident((bytes + page_bytes - 1) / page_bytes);
  if (mincore(table, bytes, is_resident.data()) != 0) std::abort();
  for (size_t page = 0; page < is_resident.size(); ++page) {
    if ((is_resident[page] & 1) != 0)
      std::memset(static_cast<char*>(table) + page * page_bytes, 0, page_bytes);
  }
}

}  // namespace

void* map_table(size_t bytes,
                base::Paging paging) asm("__wrap__ZN8headgate4base9map_tableEmNS0_6PagingE");
void unmap_table(void* table, size_t bytes) asm("__wrap__ZN8headgate4base11unmap_tableEPvm");

void* map_table(size_t bytes, base::Paging /*paging*/) {
  void* table = nullptr;
  if (bytes <= largest_on_heap) {
    if (posix_memalign(&table, 64, bytes) != 0) std::abort();
    return std::memset(table, 0, bytes);
  }
  if (const auto unused = unused_tables().extract(bytes)) return unused.mapped();
  table = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (table == MAP_FAILED) std::abort();
  madvise(table, bytes, MADV_NOHUGEPAGE);
  return table;
}

void unmap_table(void* table, size_t bytes) {
  if (bytes <= largest_on_heap) return std::free(table);
  clear_touched_pages(table, bytes);
  unused_tables().emplace(bytes, table);
}

}  // namespace headgate::test
