#include "control/decision_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "headgate/control/protocol.hpp"
#include "support.hpp"

namespace headgate::control {
namespace {

DecisionLog::Source refusals(std::atomic<int>& left) {
  return [&left](policy::StoredRecord& record) {
    if (left == 0) return false;
    record =
        policy::StoredRecord({.target = "/x", .rule = "api", .verdict = policy::Verdict::refuse});
    --left;
    return true;
  };
}

TEST(LogFile, FollowsItsPathWhenMovedRemovedOrTruncated) {
  const TemporaryFolder folder;
  const std::string path = folder / "new/log";
  LogFile file(path);
  file.append("1\n");
  std::filesystem::rename(path, folder / "old");
  file.append("2\n");
  EXPECT_EQ(read_file(folder / "old") + "|" + read_file(path), "1\n|2\n");
  std::filesystem::remove(path);
  file.append("3\n");
  EXPECT_EQ(read_file(path), "3\n");
  std::filesystem::resize_file(path, 0);
  file.append("4\n");
  EXPECT_EQ(read_file(path), "4\n");
}

TEST(LogFile, StalledReaderCostsRecordsAndSpoilsOnlyOneLine) {
  const TemporaryFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const base::Descriptor reader(::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  LogFile file(folder / "pipe");
  std::string bytes(4 << 20, 'x');
  EXPECT_EQ(file.append("whole\n" + bytes + "\n"), 1);
  ASSERT_GT(::read(reader.get(), bytes.data(), bytes.size()), 0);
  EXPECT_EQ(file.append("next\n"), 1);
  EXPECT_EQ(bytes.substr(0, ::read(reader.get(), bytes.data(), bytes.size())), "\nnext\n");
}

TEST(LogFile, PathThatCannotBeWrittenIsNamed) {
  const TemporaryFolder folder;
  expect_parts(error_of([&] { LogFile{folder / ""}; }), {"1: decision_log: /tmp/", "directory"});
}

TEST(DecisionLog, WritesWhatIsLeftWhenItEnds) {
  const TemporaryFolder folder;
  std::atomic<int> left = 0;
  {
    DecisionLog log(refusals(left));
    log.write_to(std::make_shared<LogFile>(folder / "log"));
    left = 1;
  }
  EXPECT_EQ(Json::parse(read_file(folder / "log")).at("rule"), "api");
}

}  // namespace
}  // namespace headgate::control
