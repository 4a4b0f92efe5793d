// Plans that come with each request, so that a client may switch between two.

#include <string>

#include "gate.hpp"

namespace headgate::policy {
namespace {

class ClaimedPlans : public Gate {
 protected:
  void load_plans(const std::string& limits, const std::string& algorithm = "token_bucket") {
    load("plans: {from: 'header:X-Plan', default: free, limits: {" + limits +
         "}}\nrules: [{name: r, limit: plan, key: 'header:X-Key', algorithm: " + algorithm + "}]");
  }

  Decision decide_on(const std::string& plan, bool from_terminator = true) {
    Scanned scanned({.fields = "X-Key: k\r\nX-Plan: " + plan});
    scanned.request.from_terminator = from_terminator;
    return decider().decide(scanned.request, now);
  }

  int admitted_on(const std::string& plan, bool from_terminator = true) {
    int admitted = 0;
    for (int sent = 0; sent < 30; ++sent)
      admitted += decide_on(plan, from_terminator).verdict != Verdict::refuse ? 1 : 0;
    return admitted;
  }
};

TEST_F(ClaimedPlans, ATerminatorMayNameThePlanAndAClientMayNot) {
  load_plans("free: 3/h, paid: 20/h");
  EXPECT_EQ(admitted_on("paid", false), 3);
  EXPECT_EQ(admitted_on("paid"), 20);
}

TEST_F(ClaimedPlans, SwitchingBetweenTwoBringsNoFreshQuota) {
  for (const char* algorithm :
       {"token_bucket", "leaky_bucket", "fixed_window", "sliding_log", "sliding_window"}) {
    load_plans("free: 3/5s, paid: 20/5s", algorithm);
    EXPECT_GE(admitted_on("paid"), 20) << algorithm;
    EXPECT_EQ(admitted_on("free"), 0) << algorithm;
    EXPECT_EQ(admitted_on("paid"), 0) << algorithm;
  }
}

TEST_F(ClaimedPlans, PlansWithDifferentPeriodsCountApart) {
  load_plans("free: 3/min, paid: 20/h", "fixed_window");
  EXPECT_EQ(admitted_on("paid"), 20);
  pass(1min);
  EXPECT_EQ(admitted_on("free"), 3);
  EXPECT_EQ(admitted_on("paid"), 0);
}

TEST_F(ClaimedPlans, AnUpgradeHoldsAtOnceAndADowngradeOnceTheUseHasDrainedAtItsOldRate) {
  load_plans("free: 3/h, paid: 20/h");
  EXPECT_EQ(admitted_on("free"), 3);
  EXPECT_EQ(admitted_on("paid"), 17);
  EXPECT_EQ(decide_on("free").reply.retry_after, 18 * 180);
  pass(16 * 180s);
  EXPECT_EQ(admitted_on("free"), 0);
  pass(2 * 180s);
  EXPECT_EQ(admitted_on("free"), 1);
}

}  // namespace
}  // namespace headgate::policy
