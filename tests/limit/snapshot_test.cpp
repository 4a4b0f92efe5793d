#include <gtest/gtest.h>

#include <atomic>
#include <random>
#include <thread>

#include "headgate/base/error.hpp"
#include "headgate/base/sha256.hpp"
#include "rig.hpp"

namespace headgate::limit {
namespace {

std::vector<uint8_t> saved(const Rig& rig, Duration time, Duration horizon = {}) {
  std::vector<uint8_t> bytes;
  rig.host.save(at(time), horizon, [&](std::span<const uint8_t> piece) {
    bytes.insert(bytes.end(), piece.begin(), piece.end());
  });
  return bytes;
}

/// The same wall clock on a machine that started just now.
base::Now after_reboot(Duration time, Duration boot) {
  return {base::Instant(time - boot), test_epoch + boot};
}

TEST(Snapshot, KeysGoOnAfterARebootAsIfNothingHadHappened) {
  for (const Algorithm algorithm : all_algorithms) {
    const Spec spec{
        .algorithm = algorithm, .count = 20, .period = 1h, .queue = 19, .max_delay = 1h};
    Rig steady(spec);
    std::mt19937 random(1);
    for (Duration time = 0s; time < 80min; time += 20s) steady.request(time, random() % 8);
    Rig restarted(spec);
    ASSERT_GE(restarted.host.restore(saved(steady, 80min), after_reboot(85min, 84min)), 6U);
    for (Duration time = 85min; time < 3h; time += 10s) {
      const uint64_t client = random() % 8;
      const Outcome due = steady.request(time, client);
      const Outcome outcome = restarted.host.core(0).reserve(*restarted.quota, Client(client), 1,
                                                             after_reboot(time, 84min));
      ASSERT_TRUE(outcome.status == due.status && outcome.wait == due.wait)
          << static_cast<int>(algorithm) << " at " << time / 1s;
    }
  }
}

TEST(Snapshot, ChangedLimitKeepsWhatWasUsed) {
  Rig before({.count = 100, .period = 24h});
  before.admitted_of(60, 0s);
  Rig after({.count = 70, .period = 24h}, {50, 2, 4});
  after.host.restore(saved(before, 0s), at(0s));
  EXPECT_EQ(after.admitted_of(100, 0s), 10);
}

TEST(Snapshot, SharedCountsAreNeitherLostWithTheStoreNorCountedTwice) {
  for (const Algorithm algorithm : all_algorithms) {
    for (const Scope scope : {Scope::global, Scope::exact}) {
      for (const bool store_restarts : {false, true}) {
        const Spec spec{.algorithm = algorithm,
                        .scope = scope,
                        .count = 100,
                        .period = 24h,
                        .queue = 99,
                        .max_delay = 24h};
        ReferenceStore store;
        Rig before(spec);
        for (int i = 0; i < 60; ++i) before.request(store, 0s);
        const std::vector<uint8_t> bytes = saved(before, 0s);  // And then a report, and a crash.
        before.sync(store, 0s);
        Rig after(spec);
        after.host.restore(bytes, at(1s));
        if (store_restarts) store.lose_everything();
        after.host.fleet().reseed();
        after.sync(store, 2s);
        Rig other(spec);
        ASSERT_TRUE(other.request(store, 3s).admitted());
        other.sync(store, 3s);
        EXPECT_EQ(other.remaining(3s), 39U) << static_cast<int>(algorithm);
      }
    }
  }
}

TEST(Snapshot, LeavesOutWhatIsSoonForgottenButNotLastMonth) {
  Rig rig({.count = 10, .period = 10s});
  rig.admitted_of(1, 0s, 1);
  rig.admitted_of(9, 0s, 2);
  rig.reload({.open = true, .count = 5});
  rig.admitted_of(1, 0s, 3);
  rig.reload({.monthly = true, .count = 5});
  rig.admitted_of(4, 0s, 4);
  EXPECT_EQ(Rig({}).host.restore(saved(rig, 0s, 2s), at(0s)), 2U);
  Rig next_month(rig.quota->spec);
  EXPECT_EQ(next_month.host.restore(saved(rig, 35 * 24h), at(36 * 24h)), 1U);
  EXPECT_EQ(next_month.host.usage(*next_month.quota, Client(4).hash(), at(36 * 24h)).used_before,
            4U);
}

// Hosts have this on their disks. If it must change, so must the version.
TEST(Snapshot, VersionOneIsWrittenByteForByte) {
  Rig rig({.rule = 9, .count = 10, .period = 10s});
  rig.host.core(0).reserve(*rig.quota, {.hash = 0x1122}, 3, at(0s));
  EXPECT_EQ(base::to_hex(saved(rig, 0s)),
            "01000000"
            "0000e03bd816fb17"
            "51"
            "0100"
            "0900000000000000"
            "000000"
            "00000000"
            "0a00000000000000"
            "00e40b5402000000"
            "0a00000000000000"
            "0000000000000000"
            "00f2052a01000000"
            "0100000000000000"
            "4b"
            "0100"
            "2211000000000000"
            "00"
            "005ed0b2000000000000000000000000"
            "45"
            "0100000000000000");
}

TEST(Snapshot, DamagedBytesAreRefusedWholeOrAreHarmless) {
  Rig rig({});
  uint64_t client = 0;
  for (const Algorithm algorithm : all_algorithms) {
    rig.reload({.algorithm = algorithm,
                .scope = client % 2 == 0 ? Scope::global : Scope::local,
                .count = 9,
                .period = 1h});
    rig.request(0s, ++client);
  }
  const std::vector<uint8_t> whole = saved(rig, 1s);
  Rig empty({});
  for (size_t size = 0; size < whole.size(); size += 7) {
    EXPECT_THROW(empty.host.restore(std::span(whole).first(size), at(2s)), base::BadInput);
  }
  std::vector<uint8_t> newer = whole;
  newer[0] = 2;
  EXPECT_THROW(empty.host.restore(newer, at(2s)), base::BadInput);
  EXPECT_EQ(empty.host.stats(at(2s)).keys, 0U);

  size_t refused = 0;
  for (size_t place = 0; place < whole.size(); ++place) {
    std::vector<uint8_t> bytes = whole;
    bytes[place] ^= 0xc1;
    try {
      empty.host.restore(bytes, at(2s));
      EXPECT_LE(empty.host.stats(at(2s)).keys, 100U);
    } catch (const base::BadInput&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 50U);
}

TEST(Threads, SnapshotsBesideAWorkerSeeWholeCounts) {
  for (const Algorithm algorithm : {Algorithm::fixed_window, Algorithm::sliding_log}) {
    const Spec spec{.algorithm = algorithm, .count = 1500, .period = 24h};
    Rig rig(spec, {1000, 1, 4});
    std::atomic<uint64_t> admitted = 0;
    const std::jthread worker([&] {
      for (int i = 0; i < 1500; ++i) admitted += rig.request(i * 1ms).admitted() ? 1 : 0;
    });
    for (uint64_t least = 0; least < 1500;) {
      least = admitted;
      const std::vector<uint8_t> bytes = saved(rig, 2s);
      const uint64_t most = admitted + 1;
      Rig copy(spec, {1000, 1, 4});
      copy.host.restore(bytes, at(2s));
      const uint64_t used = 1500 - copy.remaining(2s);
      ASSERT_TRUE(least <= used && used <= most) << least << ' ' << used << ' ' << most;
    }
  }
}

}  // namespace
}  // namespace headgate::limit
