#include "notice_board.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

namespace headgate::limit {

// A notice for every 64 keys of the table, up to 16,384: 1.2 MB, of which workers read 32 KiB.
NoticeBoard::NoticeBoard(size_t keys)
    : tags_(std::bit_ceil(std::clamp<size_t>(keys / 64 / ways, 64, 4096))), sets_(tags_.size()) {}

void NoticeBoard::post(const Notice& notice) {
  const size_t index = set_of(notice.name);
  auto& set = sets_[index];
  const std::lock_guard guard(lock_);
  auto* place = std::ranges::find(set, notice.name, &Notice::name);
  if (place == set.end()) place = std::ranges::min_element(set, {}, &Notice::until_us);
  *place = notice;
  if (!used_.load(std::memory_order_relaxed)) used_.store(true, std::memory_order_relaxed);
  tags_[index][place - set.begin()].store(tag_of(notice.name), std::memory_order_relaxed);
}

std::optional<Notice> NoticeBoard::remove(const Name& name) {
  const size_t index = set_of(name);
  auto& set = sets_[index];
  const std::unique_lock guard(lock_, std::try_to_lock);
  if (!guard) return std::nullopt;
  auto* place = std::ranges::find(set, name, &Notice::name);
  if (place == set.end()) return std::nullopt;
  tags_[index][place - set.begin()].store(0, std::memory_order_relaxed);
  return std::exchange(*place, {});
}

}  // namespace headgate::limit
