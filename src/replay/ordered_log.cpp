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

}  // namespace

OrderedLog::OrderedLog(Input& input, const Options& options, Report& report)
    : input_(input), options_(options) {
  survey(report);
  if (unread_.empty() && report.problems.count > 0) refuse_as_no_log(input, report.problems);
  std::ranges::sort(unread_, is_later);
}

void OrderedLog::survey(Report& report) {
  Block block;
  for (uint64_t offset = 0;;) {
    options_.on_progress({"Reading", offset, input_.size()});
    if (offset > patience_bytes && unread_.empty() && report.problems.count > 0) return;
    if (!read_whole_lines(offset, block.text)) {
      report.problems.add(++report.records, "it is longer than 1 MiB");
      offset = end_of_line(offset);
      continue;
    }
    if (block.text.empty()) return;

    const uint64_t lines_before = report.records;
    report.records = parse_lines(block, lines_before, report.problems);
    if (!block.lines.empty()) {
      const base::Duration earliest =
          std::ranges::min_element(block.lines, {}, &LogLine::time)->time;
      unread_.push_back({earliest, offset, lines_before, block.text.size()});
      progress_.total_bytes += block.text.size();
    }
    offset += block.text.size();
  }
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

/// Returns the number of the last line.
uint64_t OrderedLog::parse_lines(Block& block, uint64_t lines_before, Problems& problems) {
  block.lines.clear();
  LogLine line{.number = lines_before};
  for (std::string_view rest = block.text; !rest.empty();) {
    const size_t size = std::min(rest.find('\n'), rest.size());
    const std::string_view text = trim_log_line(rest.substr(0, size));
    rest.remove_prefix(std::min(size + 1, rest.size()));
    ++line.number;
    if (text.empty()) continue;
    const std::string_view cause = parser_.parse(text, line);
    if (cause.empty()) {
      block.lines.push_back(line);
    } else {
      problems.add(line.number, cause);
    }
  }
  return line.number;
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
  std::unique_ptr<Block> block = std::move(spare_.back());
  spare_.pop_back();

  block->taken = 0;
  block->text.resize(extent.size);
  block->text.resize(input_.read_at(extent.offset, block->text));
  Problems counted_before;
  parse_lines(*block, extent.lines_before, counted_before);
  if (!std::ranges::is_sorted(block->lines, {}, &LogLine::time)) {
    std::ranges::stable_sort(block->lines, {}, &LogLine::time);
  }
  if (block->lines.empty() || block->lines.front().time != extent.time) {
    throw base::Failure(input_.name() + ": it was rewritten while being read; replay a copy");
  }
  put_back({extent.time, extent.offset, std::move(block)});
  most_blocks_held_ = std::max(most_blocks_held_, held_.size());
  progress_.done_bytes += extent.size;
  options_.on_progress(progress_);
}

void OrderedLog::put_back(Cursor cursor) {
  held_.push_back(std::move(cursor));
  std::ranges::push_heap(held_, is_later);
}

}  // namespace headgate::replay
