#include "ordered_log.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

constexpr int lines_in_log = 3000;

/// Checks that lines with these times come out as a stable sort gives them. Returns the most blocks
/// that it held, of about 25.
size_t blocks_held_to_order(const std::vector<int>& seconds) {
  std::string text;
  std::vector<uint64_t> expected;
  for (const int second : seconds) {
    text += log_line(second, "/" + std::string(450, 'x'));
    expected.push_back(expected.size() + 1);
  }
  std::ranges::stable_sort(expected, {}, [&](uint64_t number) { return seconds[number - 1]; });

  const MemoryFile file(text);
  const Options options;
  LogReader reader(config::Config{}, std::nullopt);
  Report report{.inputs = {{"log"}}};
  OrderedLog log(reader, options, report);
  log.add(Input(file.path()));
  std::vector<uint64_t> numbers;
  while (const auto line = log.next()) numbers.push_back(line->number);
  EXPECT_TRUE(numbers == expected);
  return log.most_blocks_held();
}

template <class SecondOf>
std::vector<int> seconds_by(SecondOf second_of) {
  std::vector<int> seconds(lines_in_log);
  for (int line = 0; line < lines_in_log; ++line) seconds[line] = second_of(line);
  return seconds;
}

TEST(LogOrder, ALogNearlyInOrderIsNeverHeldWhole) {
  std::mt19937 random(1);
  EXPECT_EQ(blocks_held_to_order(seconds_by([](int line) { return line / 7; })), 1);
  EXPECT_EQ(blocks_held_to_order(seconds_by([](int) { return 5; })), 1);
  EXPECT_LE(blocks_held_to_order(seconds_by([&](int line) { return line + random() % 180; })), 4);
}

TEST(LogOrder, NorAreFilesJoinedNewestFirstNorIsALogWithAStrayLine) {
  EXPECT_LE(blocks_held_to_order(seconds_by([](int line) { return (line + 1000) % 3000; })), 2);
  EXPECT_LE(blocks_held_to_order(seconds_by([](int line) { return 3000 - line; })), 1);
  EXPECT_LE(blocks_held_to_order(seconds_by([](int line) { return line == 2900 ? 0 : line; })), 2);
}

TEST(LogOrder, AShuffledLogStillComesOutInOrderWithTiesInFileOrder) {
  std::mt19937 random(2);
  EXPECT_GT(blocks_held_to_order(seconds_by([&](int) { return random() % 200; })), 20);
}

TEST(LogOrder, LongLinesAreReadUpToTheLimitAndCountedPastIt) {
  const MemoryFile file(log_line(0, std::string(OrderedLog::max_line_bytes - 200, 'a')) +
                        log_line(1, std::string(OrderedLog::max_line_bytes, 'b')) + log_line(2));
  const Options options;
  LogReader reader(config::Config{}, std::nullopt);
  Report report{.inputs = {{"log"}}};
  OrderedLog log(reader, options, report);
  log.add(Input(file.path()));
  EXPECT_EQ(log.next()->number, 1);
  EXPECT_EQ(log.next()->number, 3);
  EXPECT_FALSE(log.next());
  ASSERT_EQ(report.problems.count, 1);
  EXPECT_EQ(report.problems.first[0].number, 2);
}

}  // namespace
}  // namespace headgate::replay::testing
