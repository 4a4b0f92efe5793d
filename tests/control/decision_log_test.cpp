#include "control/decision_log.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>
#include <csignal>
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

TEST(LogFile, StalledReaderCostsRecordsAndSpoilsNoLine) {
  const TemporaryFolder folder;
  ASSERT_EQ(::mkfifo((folder / "pipe").c_str(), 0600), 0);
  const base::Descriptor reader(::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  const int capacity = ::fcntl(reader.get(), F_GETPIPE_SZ);
  const auto drain = [&] {
    std::string bytes(capacity, '\0');
    return bytes.substr(0, ::read(reader.get(), bytes.data(), bytes.size()));
  };
  LogFile file(folder / "pipe");
  const std::string taken = "whole\n" + std::string(capacity, 'x') + '\n';
  EXPECT_EQ(file.append(taken + "lost\n"), 2);
  EXPECT_EQ(file.append("lost too\n"), 0);
  const std::string start = drain();
  EXPECT_EQ(file.append("next\n"), 1);
  EXPECT_TRUE(start + drain() == taken + "next\n");
}

TEST(LogFile, FullDiskKeepsWholeLinesOnly) {
  const TemporaryFolder folder;
  LogFile file(folder / "log");
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{10, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &full);
  const size_t written = file.append("first\nsecond\n") + file.append("third line\n");
  ::setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(written, 1);
  EXPECT_EQ(read_file(folder / "log"), "first\n");
  file.append("fourth\n");
  EXPECT_EQ(read_file(folder / "log"), "first\nfourth\n");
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
