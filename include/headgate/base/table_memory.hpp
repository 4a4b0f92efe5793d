#pragma once

#include <cstddef>
#include <type_traits>

namespace headgate::base {

/// When the kernel provides a table's pages.
enum class Paging {
  at_start,  ///< So that a worker never waits for a page.
  on_use,    ///< For tables that most traffic leaves untouched.
};

/// Zeroed memory on transparent huge pages. Throws Failure when there is not enough.
void* map_table(size_t bytes, Paging paging);
void unmap_table(void* memory, size_t bytes);

/// An array of fixed size whose elements start as zero bytes; no constructor runs.
template <class T>
class TableMemory {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit TableMemory(size_t size, Paging paging = Paging::at_start)
      : data_(static_cast<T*>(map_table(size * sizeof(T), paging))), size_(size) {}
  ~TableMemory() { unmap_table(static_cast<void*>(data_), size_ * sizeof(T)); }
  TableMemory(const TableMemory&) = delete;
  TableMemory& operator=(const TableMemory&) = delete;

  T& operator[](size_t index) { return data_[index]; }
  const T& operator[](size_t index) const { return data_[index]; }
  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] size_t size() const { return size_; }

 private:
  T* data_;
  size_t size_;
};

}  // namespace headgate::base
