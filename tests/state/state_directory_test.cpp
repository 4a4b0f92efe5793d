#include "headgate/state/state_directory.hpp"

#include <gtest/gtest.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <zlib.h>

#include <cmath>
#include <sstream>

#include "control/support.hpp"
#include "headgate/config/load.hpp"
#include "headgate/limit/limiter.hpp"

namespace headgate::state {
namespace {

using namespace std::chrono_literals;
using control::read_file;

/// What `headgate run` does with the state, around a policy that counts connections.
struct Process {
  explicit Process(const std::string& directory) : state_dir(directory) {
    state_dir.restore(policy);
  }

  unsigned admitted(unsigned count) {
    const policy::Request request{
        .peer = base::Address::v4(1), .port = 80, .kind = policy::Request::Kind::connection};
    unsigned total = 0;
    for (unsigned i = 0; i < count; ++i) {
      const base::Now now = base::read_clocks();
      policy.decider(0).refresh(now);
      total += policy.decider(0).decide(request, now).verdict == policy::Verdict::allow ? 1 : 0;
    }
    return total;
  }

  void stop() {
    policy.limiter().return_leases(base::read_clocks());
    Saver(state_dir, policy).finish();
  }

  StateDirectory state_dir;
  policy::Policy policy{config::load_text("tables: {keys: 1024}\n"
                                          "rules: [{name: r, count: connections, limit: 10/day}]"),
                        {.hasher = state_dir.hasher("keys")}};
};

class State : public testing::Test {
 protected:
  void SetUp() override {
    spdlog::set_default_logger(std::make_shared<spdlog::logger>(
        "test", std::make_shared<spdlog::sinks::ostream_sink_mt>(log)));
  }
  void TearDown() override { spdlog::set_default_logger(usual_logger); }

  /// Leaves six connections counted, a ban and an exemption.
  void run_once() const {
    Process first(directory);
    first.admitted(6);
    first.policy.access().ban({base::Address::v4(7)}, 1h, base::read_clocks());
    first.policy.access().exempt({base::Address::v4(8)}, 1h, base::read_clocks());
    first.stop();
  }

  [[nodiscard]] std::string path(const std::string& name) const { return directory + '/' + name; }
  void write(const std::string& name, const std::string& bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
  }

  const std::shared_ptr<spdlog::logger> usual_logger = spdlog::default_logger();
  std::ostringstream log;
  control::TemporaryFolder folder;
  const std::string directory = folder / "state";
};

TEST_F(State, CountsBansAndExemptionsOutlastAStopInPrivateFiles) {
  run_once();
  Process second(directory);
  EXPECT_EQ(second.admitted(10), 4);
  const base::Now now = base::read_clocks();
  const base::Duration left = second.policy.access().bans(now).at(0).until - now.mono;
  EXPECT_TRUE(left > 55min && left <= 1h);
  EXPECT_TRUE(second.policy.access().is_exempt(base::Address::v4(8), now.mono));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(directory).permissions(), perms::owner_all);
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    EXPECT_EQ(file.status().permissions(), perms::owner_read | perms::owner_write) << file;
  }
}

TEST_F(State, ADamagedOrNewerFileIsSetAsideAndTheOthersAreUsed) {
  using Damage = void (*)(std::string&);
  const std::pair<Damage, const char*> damages[] = {
      {[](std::string& bytes) { bytes.clear(); }, "damaged"},
      {[](std::string& bytes) { bytes.pop_back(); }, "damaged"},
      {[](std::string& bytes) { bytes.back() ^= 1; }, "damaged"},
      {[](std::string& bytes) { bytes[8] = 2; }, "version 2"}};
  for (const std::string name : {"secret", "counts", "bans"}) {
    for (const auto& [damage, cause] : damages) {
      SCOPED_TRACE(name + ": " + cause);
      std::filesystem::remove_all(directory);
      run_once();
      std::string bytes = read_file(path(name));
      damage(bytes);
      write(name, bytes);
      log.str("");
      Process second(directory);
      control::expect_parts(log.str(), {"warning", name + " is set aside", cause});
      EXPECT_EQ(read_file(path(name + ".unused")), bytes);
      EXPECT_EQ(second.admitted(10), name == "bans" ? 4 : 10);
      EXPECT_EQ(second.policy.access().stats().bans, name == "bans" ? 0 : 1);
    }
  }
}

TEST_F(State, AFileOfVersion1AsTheManualDescribesItIsRead) {
  std::string contents("\x2b\0\0\0\0\0\0\0\0\0\0\0\xff\xff\xc0\0\2\0\x78", 19);
  for (const double time : {1.0, HUGE_VAL, HUGE_VAL}) {
    contents.append(reinterpret_cast<const char*>(&time), sizeof time);
  }
  contents += 'r';
  const std::string summed = "bans" + contents;
  std::string header = "HEADGATE" + std::string(24, '\0');
  base::store<uint32_t>(&header[8], 1);
  base::store<uint32_t>(&header[12], crc32_z(0, base::as_bytes(summed).data(), summed.size()));
  base::store<uint64_t>(&header[16], contents.size());
  std::filesystem::create_directory(directory);
  write("bans", header + contents);
  const auto bans = Process(directory).policy.access().bans(base::read_clocks());
  ASSERT_EQ(bans.size(), 1);
  EXPECT_EQ(base::to_string(bans[0].prefix) + ' ' + bans[0].rule, "192.0.2.0/24 r");
  EXPECT_EQ(bans[0].until, base::never);
}

TEST_F(State, ASaveThatFailsLeavesTheLastOne) {
  run_once();
  std::filesystem::create_directory(path("counts.new"));
  {
    Process second(directory);
    second.admitted(2);
    second.stop();
  }
  control::expect_parts(log.str(), {"warning", "counts: cannot be written"});
  EXPECT_EQ(Process(directory).admitted(10), 4);
}

TEST_F(State, ConnectionsAreGivenBackOnceAndOnlyToAsManyWorkers) {
  const StateDirectory state_dir(directory);
  const std::vector<std::vector<uint8_t>> saved{{1, 2, 3}, {4}};
  std::vector<std::vector<uint8_t>> given;
  const auto restore = [&](size_t, std::span<const uint8_t> bytes) {
    EXPECT_FALSE(std::filesystem::exists(path("connections")));
    return given.emplace_back(bytes.begin(), bytes.end()).size();
  };
  state_dir.save_connections(saved);
  state_dir.restore_connections(2, restore);
  state_dir.restore_connections(2, restore);
  state_dir.save_connections(saved);
  state_dir.restore_connections(3, restore);
  state_dir.restore_connections(2, restore);
  EXPECT_EQ(given, saved);
}

}  // namespace
}  // namespace headgate::state
