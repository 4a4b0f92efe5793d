#include "dpdk/link_relay.hpp"

#include <gtest/gtest.h>

namespace headgate::dpdk {
namespace {

class Links : public testing::Test {
 protected:
  std::optional<net::Side> held_at(int second, bool outside, bool inside) {
    return relay_.update({outside, inside}, base::Instant(std::chrono::seconds(second)));
  }

 private:
  LinkRelay relay_{base::Instant{}};
};

TEST_F(Links, ALossIsPassedOnAtOnceAndEndsWithItsCause) {
  EXPECT_EQ(held_at(1, true, true), std::nullopt);
  EXPECT_EQ(held_at(2, false, true), net::Side::inside);
  EXPECT_EQ(held_at(60, false, false), net::Side::inside);
  EXPECT_EQ(held_at(61, true, false), std::nullopt);
}

TEST_F(Links, AReleasedPortGetsTimeToNegotiate) {
  held_at(19, true, true);
  held_at(20, true, false);
  EXPECT_EQ(held_at(21, false, true), std::nullopt);
  EXPECT_EQ(held_at(30, false, true), std::nullopt);
  EXPECT_EQ(held_at(31, false, true), net::Side::inside);
}

TEST_F(Links, APortThatNeverHadALinkCountsAsLostAfterAWhile) {
  EXPECT_EQ(held_at(9, true, false), std::nullopt);
  EXPECT_EQ(held_at(10, true, false), net::Side::outside);
}

TEST_F(Links, SlowPortsDoNotHoldEachOtherDownForEver) {
  for (const int negotiation : {5, 11, 25, 60, 150}) {
    LinkRelay relay{base::Instant{}};
    // The outside cable is out from second 1 to 5. A port has a link once it is plugged in and
    // has not been held for `negotiation` seconds.
    std::array<int, 2> link_from{0, 0};
    std::array<bool, 2> has_link{};
    for (int second = 0; second < 1500; ++second) {
      if (second == 1) link_from[0] = 5 + negotiation;
      has_link = {second >= link_from[0], second >= link_from[1]};
      const auto held = relay.update(has_link, base::Instant(std::chrono::seconds(second)));
      if (held) link_from[static_cast<size_t>(*held)] = second + 1 + negotiation;
    }
    EXPECT_EQ(has_link, (std::array{true, true})) << negotiation << " s to negotiate";
  }
}

TEST_F(Links, WhenBothAreLostNeitherIsHeld) { EXPECT_EQ(held_at(60, false, false), std::nullopt); }

}  // namespace
}  // namespace headgate::dpdk
