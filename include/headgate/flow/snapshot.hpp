#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"

// Connections as bytes, for the next process on the same machine. Records are stored as they lie
// in memory, so a change to any of them needs a new version of the snapshot.
namespace headgate::flow {

class SnapshotWriter {
 public:
  template <class T>
  void put(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    put_text({reinterpret_cast<const char*>(&value), sizeof value});
  }
  void put_text(std::string_view text) {
    const auto bytes = base::as_bytes(text);
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
  }
  std::vector<uint8_t>& bytes() { return bytes_; }

 private:
  std::vector<uint8_t> bytes_;
};

/// Throws base::BadInput.
class SnapshotReader {
 public:
  explicit SnapshotReader(std::span<const uint8_t> bytes) : rest_(base::as_text(bytes)) {}

  static void require(bool holds) {
    if (!holds) throw base::BadInput("the saved connections are damaged");
  }
  std::string_view take_text(size_t size) {
    require(size <= rest_.size());
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }
  template <class T>
  T take() {
    T value;
    std::memcpy(static_cast<void*>(&value), take_text(sizeof value).data(), sizeof value);
    return value;
  }
  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace headgate::flow
