#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "headgate/replay/replay.hpp"
#include "input.hpp"
#include "log_line.hpp"

namespace headgate::replay {

/// An access log's lines in time order, ties in file order.
///
/// A first pass cuts the log into blocks and notes each one's earliest time. The second merges the
/// blocks, and holds one in memory only from its earliest line to its latest. So memory follows how
/// far the blocks overlap in time, and neither the log's length nor the order of joined files.
class OrderedLog {
 public:
  static constexpr size_t block_bytes = 64 << 10;
  static constexpr size_t max_line_bytes = 1 << 20;

  /// Makes the first pass. Lines and problems are counted in `report`. Throws base::BadInput if
  /// the input is no access log.
  OrderedLog(Input& input, const Options& options, Report& report);

  /// Null at the end. The line lasts until the next call.
  const LogLine* next();

  [[nodiscard]] size_t most_blocks_held() const { return most_blocks_held_; }

 private:
  struct Extent {
    base::Duration time;  // No line in it is earlier.
    uint64_t offset;
    uint64_t lines_before;
    size_t size;
  };

  struct Block {
    std::string text;
    std::vector<LogLine> lines;
    size_t taken = 0;
  };

  /// A held block, by its next line.
  struct Cursor {
    base::Duration time;
    uint64_t offset;
    std::unique_ptr<Block> block;
  };

  void survey();
  void survey_block(uint64_t offset, Block& block);
  bool read_whole_lines(uint64_t offset, std::string& text);
  uint64_t end_of_line(uint64_t offset);
  void parse_lines(Block& block, uint64_t lines_before, Problems& problems);
  void hold(const Extent& extent);
  void put_back(Cursor cursor);

  Input& input_;
  const Options& options_;
  Report& report_;
  LogLineParser parser_;
  std::vector<Extent> unread_;  // The earliest last.
  std::vector<Cursor> held_;    // A heap, with the earliest on top.
  Cursor current_{};
  std::vector<std::unique_ptr<Block>> spare_;
  Progress progress_{"Replaying"};
  size_t most_blocks_held_ = 0;
};

}  // namespace headgate::replay
