#include "borrow.hpp"

#include <gtest/gtest.h>

#include "rig.hpp"

namespace headgate::limit {
namespace {

// The worker runs in the middle of the loan, as it would if the borrower lost its CPU there.
TEST(Borrowing, WorkerDoesNotWaitForAStalledBorrowerWhichThenBeginsAgain) {
  KeyTable table({100, 1, 4});
  Core core(table, 0);
  const Quota& quota = table.quotas.intern({.scope = Scope::global, .count = 10, .period = 1h});
  ASSERT_TRUE(core.reserve(quota, Client(1), 1, at(0s)).admitted());

  std::vector<int64_t> uses_seen;
  ASSERT_TRUE(borrow_key(table, Client(1).hash(), at(0s), [&](Account& account) {
    Call call;
    ASSERT_TRUE(account.begin_call(7, call));
    uses_seen.push_back(call.use);
    if (uses_seen.size() == 1) {
      EXPECT_TRUE(core.reserve(quota, Client(1), 2, at(0s)).admitted());
    }
  }));
  EXPECT_EQ(uses_seen, (std::vector<int64_t>{1, 3}));
  const Account account = Account::find(table, Client(1).hash(), at(0s));
  EXPECT_EQ(account.detail().in_flight.tokens, 3);
  EXPECT_EQ(account.share()->pending.tokens, 0);
  EXPECT_EQ(table.shares.end(), 3U);  // The record of the attempt that failed was used again.
}

}  // namespace
}  // namespace headgate::limit
