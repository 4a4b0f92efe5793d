#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "headgate/replay/replay.hpp"
#include "input.hpp"
#include "log_block.hpp"
#include "log_reader.hpp"
#include "spool.hpp"

namespace headgate::replay {

/// The lines of access logs in time order, ties in the order of the inputs and their lines.
///
/// A first pass cuts the logs into blocks and notes each one's earliest time. The second merges the
/// blocks, and holds one in memory only from its earliest line to its latest. So memory follows how
/// far the blocks overlap in time, and neither the logs' length nor the order that they come in.
class OrderedLog {
 public:
  static constexpr size_t block_bytes = 64 << 10;
  static constexpr size_t max_line_bytes = 1 << 20;

  /// Lines and problems are counted in `report`.
  OrderedLog(LogReader& reader, const Options& options, Report& report)
      : reader_(reader), options_(options), report_(report) {}

  /// Makes the first pass over the next of `report.inputs`. Throws base::BadInput if it is no
  /// access log.
  void add(Input input);

  /// After the last add(). None at the end. The line lasts until the next call.
  std::optional<LogLine> next();

  [[nodiscard]] size_t most_blocks_held() const { return most_blocks_held_; }

 private:
  struct Source {
    base::Descriptor file;  // None if its blocks are in the spool.
    std::optional<size_t> format;
    uint64_t lines = 0;
  };

  struct Extent {
    base::Duration time;  // No line in it is earlier.
    uint64_t sequence;
    uint64_t offset;
    uint64_t lines_before;
    uint32_t size;
    uint32_t source;
  };

  /// A held block, by its next line.
  struct Cursor {
    base::Duration time;
    uint64_t sequence;
    std::unique_ptr<LogBlock> block;
  };

  void survey(Input& input, uint64_t offset, std::string_view text);
  void choose_format(std::string_view text);
  std::string_view fault_of_first_line();
  [[noreturn]] void refuse_as_no_log(std::string_view cause) const;
  void hold(const Extent& extent);
  void put_back(Cursor cursor);

  LogReader& reader_;
  const Options& options_;
  Report& report_;
  std::vector<Source> sources_;
  Spool spool_;
  std::string text_;
  std::string first_line_;  // Of the input that is being added.
  uint64_t first_number_ = 0;
  std::vector<Extent> unread_;  // Once sorted, the earliest last.
  bool is_sorted_ = false;
  std::vector<Cursor> held_;  // A heap, with the earliest on top.
  Cursor current_{};
  std::vector<std::unique_ptr<LogBlock>> spare_;
  Progress progress_{"Replaying"};
  size_t most_blocks_held_ = 0;
};

}  // namespace headgate::replay
