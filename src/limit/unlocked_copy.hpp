#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace headgate::limit {

/// Reads what another thread may be writing, as the reader of a seqlock does. The copy may be torn:
/// the caller must learn by other means that nothing changed, before it trusts it.
template <class T>
__attribute__((no_sanitize("thread"))) void unlocked_copy(T& to, const T& from) {
  using Word [[gnu::may_alias]] = uint32_t;
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) % sizeof(Word) == 0);
  constexpr size_t words = sizeof(T) / 4;
  const auto* source = reinterpret_cast<const volatile Word*>(&from);
  for (size_t i = 0; i < words; ++i) reinterpret_cast<Word*>(&to)[i] = source[i];
}

}  // namespace headgate::limit
