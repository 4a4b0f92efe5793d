#include <gtest/gtest.h>

#include <map>
#include <random>

#include "headgate/flow/connection_table.hpp"
#include "headgate/flow/deadlines.hpp"
#include "headgate/flow/retransmit_store.hpp"
#include "headgate/flow/splice.hpp"

namespace headgate::flow {
namespace {

TEST(ConnectionTable, AgreesWithAMapEvenWhenIdsCrowdItsEnd) {
  std::mt19937_64 random(1);
  ConnectionTable table(50);
  std::map<uint64_t, Connection*> model;
  for (int step = 0; step < 20'000; ++step) {
    const uint64_t id = ~((random() % 40) << 56 | random() % 3);
    Connection* found = table.find(id, table.guess(id));
    ASSERT_EQ(found, model.contains(id) ? model[id] : nullptr);
    if (found != nullptr) {
      table.erase(*found);
      model.erase(id);
    } else if (table.size() < table.capacity()) {
      model[id] = &table.insert(id, Retention::established);
    }
    ASSERT_EQ(table.size(Retention::established), model.size());
  }
}

TEST(Deadlines, FirstIsAlwaysTheEarliest) {
  std::mt19937 random(1);
  Deadlines deadlines(30);
  std::vector<base::Instant> model(31, base::never);
  for (int step = 0; step < 5000; ++step) {
    const Index record = 1 + random() % 30;
    model[record] = random() % 3 == 0 ? base::never : base::Instant(base::Duration(random()));
    deadlines.set(record, model[record]);
    ASSERT_EQ(deadlines.first(), *std::min_element(model.begin(), model.end()));
  }
}

TEST(RetransmitStore, KeepStretchesAcrossBlocksGapsAndTheWrap) {
  RetransmitStore journals(8);
  Index chain = no_index;
  const uint32_t start = 0xffff'ff00;
  journals.append(chain, 1, start, std::string(500, 'a'));
  journals.append(chain, 1, start + 500, "b");
  journals.append(chain, 1, start + 503, "c");
  EXPECT_TRUE(journals.agrees(chain, start + 499, "ab??c?"));
  EXPECT_FALSE(journals.agrees(chain, start - 2, "??b"));

  journals.release_before(chain, start + 490);
  std::string out(7, '.');
  journals.copy(chain, start + 498, 7, out.data());
  EXPECT_EQ(out, "aab..c.");
  EXPECT_EQ(journals.blocks_used(), 2);
  journals.clear(chain);
  EXPECT_EQ(journals.blocks_used(), 0);
}

TEST(Splice, NumbersMapAroundInsertionsAndCuts) {
  const std::vector<Edit> edits{{100, 10}, {100, 5}, {120, 1}};
  const Splice inserting({.inserted = 1000}, edits, {});
  EXPECT_EQ(inserting.seq_to_client(99), 1099);
  EXPECT_EQ(inserting.seq_to_client(100), 1115);
  for (uint32_t ack = 1100; ack <= 1115; ++ack) EXPECT_EQ(inserting.ack_to_server(ack), 100);
  EXPECT_EQ(inserting.ack_to_server(1137), 121);
  EXPECT_EQ(inserting.sack_left_to_server(1100), 100);
  EXPECT_EQ(inserting.sack_left_to_server(1115), 101);

  const std::vector<Edit> cuts{{100, 10}, {120, 5}};
  const Splice cutting({.cut = 50}, {}, cuts);
  for (uint32_t seq = 100; seq <= 110; ++seq) EXPECT_EQ(cutting.seq_to_server(seq), 50);
  EXPECT_EQ(cutting.ack_to_client(50), 110);
  EXPECT_EQ(cutting.sack_right_to_client(50), 100);
  EXPECT_EQ(cutting.ack_to_client(61), 126);
}

}  // namespace
}  // namespace headgate::flow
