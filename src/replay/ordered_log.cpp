#include "ordered_log.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "log_prefix.hpp"

namespace headgate::replay {
namespace {

/// An input that has no readable line in this much is given up on.
constexpr uint64_t patience_bytes = 16 << 20;
constexpr size_t max_quoted_bytes = 300;

constexpr auto is_later = [](const auto& a, const auto& b) {
  return std::pair(a.time, a.sequence) > std::pair(b.time, b.sequence);
};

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

void OrderedLog::add(Input input) {
  Source& source = sources_.emplace_back();
  const size_t index = sources_.size() - 1;
  first_line_.clear();
  first_number_ = 0;
  text_.clear();
  bool in_long_line = false;
  uint64_t offset = 0;  // Of text_.
  for (bool at_end = false; !at_end && (source.format || offset <= patience_bytes);) {
    options_.on_progress({"Reading", input.position(), input.size()});
    const size_t kept = text_.size();
    const size_t wanted = block_bytes - kept % block_bytes;
    text_.resize(kept + wanted);
    text_.resize(kept + input.read(std::span(text_).subspan(kept)));
    at_end = text_.size() < kept + wanted;

    size_t used = 0;
    if (in_long_line) {
      const size_t end = text_.find('\n');
      in_long_line = end == std::string::npos;
      used = in_long_line ? text_.size() : end + 1;
    }
    const size_t last_end = std::string_view(text_).substr(kept).rfind('\n');
    // The last line of a damaged input may be cut anywhere.
    const size_t whole = at_end && input.damage().empty() ? text_.size()
                         : last_end == std::string::npos  ? used
                                                          : kept + last_end + 1;
    if (whole > used) {
      survey(input, offset + used, std::string_view(text_).substr(used, whole - used));
      used = whole;
    } else if (text_.size() - used >= max_line_bytes) {
      report_.problems.add(++source.lines, "it is longer than 1 MiB", index);
      if (first_number_ == 0) first_number_ = source.lines;
      in_long_line = true;
      used = text_.size();
    }
    text_.erase(0, used);
    offset += used;
  }
  if (!input.damage().empty()) {
    report_.problems.add(++source.lines, "the rest cannot be read: " + input.damage(), index);
  }
  if (!source.format && first_number_ != 0) refuse_as_no_log(fault_of_first_line());
  report_.records += source.lines;
  if (input.can_be_read_again()) source.file = std::move(input).take_file();
}

void OrderedLog::survey(Input& input, uint64_t offset, std::string_view text) {
  Source& source = sources_.back();
  const auto index = static_cast<uint32_t>(sources_.size() - 1);
  if (!source.format) choose_format(text);
  if (!source.format) {
    source.lines = for_each_line(text, source.lines, [&](auto, uint64_t number) {
      report_.problems.add(number, "it does not fit the format", index);
    });
    return;
  }
  Extent extent{.time = base::Duration::max(),
                .sequence = unread_.size(),
                .offset = input.can_be_read_again() ? input.start() + offset : spool_.append(text),
                .lines_before = source.lines,
                .size = static_cast<uint32_t>(text.size()),
                .source = index};
  source.lines = for_each_line(text, source.lines, [&](std::string_view line, uint64_t) {
    extent.time =
        std::min(extent.time, reader_.time_of(*source.format, line).value_or(extent.time));
  });
  unread_.push_back(extent);
  progress_.total_bytes += extent.size;
}

void OrderedLog::choose_format(std::string_view text) {
  Source& source = sources_.back();
  std::vector<std::string_view> lines;
  for_each_line(text, source.lines, [&](std::string_view line, uint64_t number) {
    if (first_number_ == 0) std::tie(first_line_, first_number_) = std::pair(line, number);
    if (line.find('\r') == line.npos) lines.push_back(line);
  });
  const LogReader::Choice choice = reader_.choose(lines);
  if (choice.is_ambiguous) refuse_as_no_log(LogReader::ambiguity);
  if (choice.lines_read == 0) return;
  source.format = choice.format;
  report_.inputs[sources_.size() - 1].log_format = reader_.name(choice.format);
}

std::string_view OrderedLog::fault_of_first_line() {
  if (first_line_.empty()) return "it is longer than 1 MiB";
  if (reader_.is_described() || first_line_.find('\r') != std::string::npos)
    return reader_.read(0, first_line_);
  if (first_line_.starts_with('{')) return reader_.read(reader_.json_format(), first_line_);
  if (first_line_ == "[" || first_line_.starts_with("[{"))
    return "it starts a JSON array, where each line should be an object; use jq -c '.[]'";
  return reader_.lacks_only_client(first_line_) ? LogReader::no_client : "it is in no known format";
}

void OrderedLog::refuse_as_no_log(std::string_view cause) const {
  const std::string_view way_out =
      cause == LogReader::ambiguity ? "List the proxy in trusted_proxies, or describe the line"
                                    : "Give a pcap, a pcapng or an access log. Describe its lines";
  throw base::BadInput(fmt::format(
      "{}:{}: {}:\n  {}{}\n{} as nginx's log_format does, as in:\n"
      R"(  --log-format '$remote_addr $http_x_forwarded_for [$time_local] "$request" $status')",
      report_.inputs[sources_.size() - 1].name, first_number_, cause,
      base::printable(std::string_view(first_line_).substr(0, max_quoted_bytes)),
      first_line_.size() > max_quoted_bytes ? "..." : "", way_out));
}

std::optional<LogLine> OrderedLog::next() {
  if (!std::exchange(is_sorted_, true)) std::ranges::sort(unread_, is_later);
  if (current_.block) {
    LogBlock& block = *current_.block;
    if (block.empty()) {
      spare_.push_back(std::move(current_.block));
    } else if (block.next_time() == current_.time) {
      return block.take();  // Nothing can have come to stand before it.
    } else {
      current_.time = block.next_time();
      put_back(std::move(current_));
    }
  }
  try {
    while (!unread_.empty() && (held_.empty() || is_later(held_.front(), unread_.back()))) {
      hold(unread_.back());
      unread_.pop_back();
    }
  } catch (const std::bad_alloc&) {
    const size_t megabytes = held_.size() * block_bytes >> 20;
    held_.clear();
    throw base::Failure(fmt::format(
        "not enough memory to put the log in order: over {} MiB of its lines overlap in time; sort "
        "it by time, or replay less at once",
        megabytes));
  }
  if (held_.empty()) return std::nullopt;
  std::ranges::pop_heap(held_, is_later);
  current_ = std::move(held_.back());
  held_.pop_back();
  return current_.block->take();
}

void OrderedLog::hold(const Extent& extent) {
  const Source& source = sources_[extent.source];
  text_.resize(extent.size);
  if (::pread(source.file ? source.file.get() : spool_.file(), text_.data(), extent.size,
              static_cast<off_t>(extent.offset)) != static_cast<ssize_t>(extent.size)) {
    throw base::Failure(report_.inputs[extent.source].name +
                        ": it was cut short while being read; replay a copy");
  }
  progress_.done_bytes += extent.size;
  options_.on_progress(progress_);

  if (spare_.empty()) spare_.push_back(std::make_unique<LogBlock>());
  LogBlock& block = *spare_.back();
  block.start(extent.source);
  for_each_line(text_, extent.lines_before, [&](std::string_view line, uint64_t number) {
    const std::string_view cause = reader_.read(*source.format, line);
    if (cause.empty()) {
      block.add(reader_.fields(), number);
    } else {
      report_.problems.add(number, cause, extent.source);
    }
  });
  if (block.empty()) return;
  block.sort();
  put_back({block.next_time(), extent.sequence, std::move(spare_.back())});
  spare_.pop_back();
  most_blocks_held_ = std::max(most_blocks_held_, held_.size());
}

void OrderedLog::put_back(Cursor cursor) {
  held_.push_back(std::move(cursor));
  std::ranges::push_heap(held_, is_later);
}

}  // namespace headgate::replay
