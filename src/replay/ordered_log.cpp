#include "ordered_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

/// An input that has no readable line in this much is given up on.
constexpr uint64_t patience_bytes = 16 << 20;

constexpr auto is_later = [](const auto& a, const auto& b) {
  return std::pair(a.time, a.offset) > std::pair(b.time, b.offset);
};

[[noreturn]] void refuse_as_no_log(const Input& input, const Problems& problems) {
  throw base::BadInput(fmt::format(
      "{}:{}: {}, and no other line could be read; give a pcap, a pcapng, or an access log in the "
      "common or combined format",
      input.name(), problems.first.front().number, problems.first.front().cause));
}

/// Shows each line that is not blank, with its number. Returns the number of the last line.
template <class Use>
uint64_t for_each_line(std::string_view text, uint64_t lines_before, const Use& use) {
  uint64_t number = lines_before;
  while (!text.empty()) {
    const size_t size = std::min(text.find('\n'), text.size());
    const std::string_view line = trim_log_line(text.substr(0, size));
    text.remove_prefix(std::min(size + 1, text.size()));
    ++number;
    if (!line.empty()) use(line, number);
  }
  return number;
}

}  // namespace

OrderedLog::OrderedLog(Input& input, const Options& options, Report& report)
    : input_(input), options_(options), report_(report) {
  survey();
  if (unread_.empty() && report.problems.count > 0) refuse_as_no_log(input, report.problems);
  std::ranges::sort(unread_, is_later);
}

void OrderedLog::survey() {
  Block block;
  for (uint64_t offset = 0;;) {
    options_.on_progress({"Reading", offset, input_.size()});
    if (offset > patience_bytes && unread_.empty() && report_.problems.count > 0) return;
    if (!read_whole_lines(offset, block.text)) {
      report_.problems.add(++report_.records, "it is longer than 1 MiB");
      offset = end_of_line(offset);
    } else if (block.text.empty()) {
      return;
    } else {
      survey_block(offset, block);
      offset += block.text.size();
    }
  }
}

void OrderedLog::survey_block(uint64_t offset, Block& block) {
  Extent extent{base::Duration::max(), offset, report_.records, block.text.size()};
  report_.records = for_each_line(block.text, extent.lines_before, [&](auto line, uint64_t) {
    extent.time = std::min(extent.time, parser_.time_of(line).value_or(extent.time));
  });
  // Until the input has proved to be a log, times alone are not enough.
  if (unread_.empty()) {
    Problems with_these = report_.problems;
    parse_lines(block, extent.lines_before, with_these);
    if (block.lines.empty()) {
      report_.problems = with_these;
      return;
    }
  }
  unread_.push_back(extent);
  progress_.total_bytes += extent.size;
}

/// False if the line at `offset` is too long. `text` is empty at the end of the input.
bool OrderedLog::read_whole_lines(uint64_t offset, std::string& text) {
  for (size_t size = block_bytes; size <= max_line_bytes; size *= 2) {
    text.resize(size);
    text.resize(input_.read_at(offset, text));
    if (text.size() < size) return true;
    const size_t last_end = text.rfind('\n');
    if (last_end != std::string::npos) {
      text.resize(last_end + 1);
      return true;
    }
  }
  return false;
}

uint64_t OrderedLog::end_of_line(uint64_t offset) {
  std::string text(block_bytes, '\0');
  while (offset <= patience_bytes || !unread_.empty()) {
    const size_t got = input_.read_at(offset, text);
    const size_t end = std::string_view(text.data(), got).find('\n');
    if (end != std::string::npos) return offset + end + 1;
    if (got == 0) break;
    offset += got;
  }
  return offset;
}

void OrderedLog::parse_lines(Block& block, uint64_t lines_before, Problems& problems) {
  block.lines.clear();
  LogLine line;
  for_each_line(block.text, lines_before, [&](std::string_view text, uint64_t number) {
    line.number = number;
    const std::string_view cause = parser_.parse(text, line);
    if (cause.empty()) {
      block.lines.push_back(line);
    } else {
      problems.add(number, cause);
    }
  });
}

const LogLine* OrderedLog::next() {
  if (current_.block) {
    Block& block = *current_.block;
    if (block.taken == block.lines.size()) {
      spare_.push_back(std::move(current_.block));
    } else if (block.lines[block.taken].time == current_.time) {
      return &block.lines[block.taken++];  // Nothing can have come to stand before it.
    } else {
      current_.time = block.lines[block.taken].time;
      put_back(std::move(current_));
    }
  }
  while (!unread_.empty() && (held_.empty() || is_later(held_.front(), unread_.back()))) {
    hold(unread_.back());
    unread_.pop_back();
  }
  if (held_.empty()) return nullptr;
  std::ranges::pop_heap(held_, is_later);
  current_ = std::move(held_.back());
  held_.pop_back();
  return &current_.block->lines[current_.block->taken++];
}

void OrderedLog::hold(const Extent& extent) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Block>());
  Block& block = *spare_.back();
  block.taken = 0;
  block.text.resize(extent.size);
  if (input_.read_at(extent.offset, block.text) != extent.size) {
    throw base::Failure(input_.name() + ": it was cut short while being read; replay a copy");
  }
  progress_.done_bytes += extent.size;
  options_.on_progress(progress_);

  parse_lines(block, extent.lines_before, report_.problems);
  if (block.lines.empty()) return;
  if (!std::ranges::is_sorted(block.lines, {}, &LogLine::time)) {
    std::ranges::stable_sort(block.lines, {}, &LogLine::time);
  }
  put_back({block.lines.front().time, extent.offset, std::move(spare_.back())});
  spare_.pop_back();
  most_blocks_held_ = std::max(most_blocks_held_, held_.size());
}

void OrderedLog::put_back(Cursor cursor) {
  held_.push_back(std::move(cursor));
  std::ranges::push_heap(held_, is_later);
}

}  // namespace headgate::replay
