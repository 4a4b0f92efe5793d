#include "dpdk/queue_plan.hpp"

#include <gtest/gtest.h>

namespace headgate::dpdk {
namespace {

TEST(QueuePlan, ATransmitQueueHasOneWriterAndNobodyRelaysWhereThereAreEnough) {
  for (const net::Side side : {net::Side::outside, net::Side::inside}) {
    for (unsigned workers = 1; workers <= 8; ++workers) {
      for (size_t queues = 1; queues <= 10; ++queues) {
        const QueuePlan plan{workers};
        for (unsigned worker = 0; worker < workers; ++worker) {
          const auto [queue, writer] = plan.exit(side, queues, worker);
          ASSERT_LT(queue, queues);
          ASSERT_EQ(plan.exit(side, queues, writer).queue, queue);
          ASSERT_EQ(plan.exit(side, queues, writer).writer, writer);
          ASSERT_TRUE(queues < workers || writer == worker);
        }
      }
    }
  }
}

TEST(QueuePlan, WithRssBothDirectionsOfAQueueMeetOnOneWorker) {
  const QueuePlan plan{4, true};
  for (size_t queue = 0; queue < 4; ++queue) {
    EXPECT_EQ(plan.reader(net::Side::outside, queue), queue);
    EXPECT_EQ(plan.reader(net::Side::inside, queue), queue);
  }
}

TEST(QueuePlan, OnSingleQueuePortsEachOfTwoWorkersWritesWhatItRead) {
  const QueuePlan plan{2};
  EXPECT_NE(plan.reader(net::Side::outside, 0), plan.reader(net::Side::inside, 0));
  for (const net::Side side : {net::Side::outside, net::Side::inside}) {
    const unsigned reader = plan.reader(side, 0);
    EXPECT_EQ(plan.exit(opposite(side), 1, reader).writer, reader);
  }
}

}  // namespace
}  // namespace headgate::dpdk
