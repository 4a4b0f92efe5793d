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
  held_at(20, true, false);
  EXPECT_EQ(held_at(21, false, true), std::nullopt);
  EXPECT_EQ(held_at(30, false, true), std::nullopt);
  EXPECT_EQ(held_at(31, false, true), net::Side::inside);
}

TEST_F(Links, APortThatNeverHadALinkCountsAsLostAfterAWhile) {
  EXPECT_EQ(held_at(9, true, false), std::nullopt);
  EXPECT_EQ(held_at(10, true, false), net::Side::outside);
}

TEST_F(Links, WhenBothAreLostNeitherIsHeld) { EXPECT_EQ(held_at(60, false, false), std::nullopt); }

}  // namespace
}  // namespace headgate::dpdk
