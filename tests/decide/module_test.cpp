#include <gmock/gmock.h>

#include "rig.hpp"

namespace headgate::decide {
namespace {

struct Module : testing::Test {
  void start(const std::string& yaml) {
    rig.emplace(yaml);
    connect();
  }

  void connect() {
    session = &rig->open(Protocol::module);
    ASSERT_EQ(rig->say(*session, module_greeting()), module_greeting());
  }

  /// Zero for an admission.
  int ask(uint64_t id, const std::string& fields = "") {
    answer = rig->say(*session, module_ask(id, fields));
    const auto frame = base::load<headgate_frame>(&answer.at(0));
    EXPECT_EQ(frame.id, id);
    EXPECT_EQ(sizeof frame + be32toh(frame.size), answer.size());
    return frame.type == headgate_frame_allow ? 0 : be16toh(frame.number);
  }

  void tell(const std::string& frames) { EXPECT_EQ(rig->say(*session, frames), ""); }

  std::optional<Rig> rig;
  Session* session = nullptr;
  std::string answer;
};

TEST_F(Module, AnotherVersionHearsOursAndIsClosed) {
  rig.emplace("");
  Session& other = rig->open(Protocol::module);
  EXPECT_EQ(rig->say(other, module_greeting(2) + module_ask(1)), module_greeting());
  EXPECT_TRUE(other.is_finished());
}

TEST_F(Module, APlaceIsFreedOnceByItsEndOrByItsConnections) {
  start("rules: [{name: r, count: in_flight, limit: 2}]");
  EXPECT_EQ(ask(1) + ask(2), 0);
  EXPECT_EQ(ask(3), 429);
  tell(module_frame(headgate_frame_end, 1) + module_frame(headgate_frame_end, 1) +
       module_frame(headgate_frame_end, 3));
  EXPECT_EQ(ask(4), 0);
  EXPECT_EQ(ask(5), 429);
  rig->close(*session);
  connect();
  EXPECT_EQ(ask(1) + ask(2), 0);
  EXPECT_EQ(rig->broker.counters().open.get(), 2);
}

TEST_F(Module, OnlyTheFirstResponseIsCharged) {
  start("rules: [{name: r, cost_header: X-Cost, limit: 100/h}]");
  const std::string response = module_frame(headgate_frame_response, 1, 200, "x-cost: 60\r\n");
  EXPECT_EQ(ask(1), 0);
  tell(response + response + module_frame(headgate_frame_end, 1));
  EXPECT_EQ(ask(2), 0);
  tell(module_frame(headgate_frame_response, 2, 200, "X-Cost: 60\r\n"));
  EXPECT_EQ(ask(3), 429);
}

TEST_F(Module, AClientCannotNameItsPlan) {
  for (const bool is_trusted : {false, true}) {
    start(std::string(is_trusted ? "trusted_proxies: [192.0.2.1]\n" : "") +
          R"(plans: {from: "header:X_Plan", limits: {free: 1/h, paid: 9/h}, default: free}
rules: [{name: r, key: "header:X-Key", limit: plan}])");
    EXPECT_EQ(ask(1, "X-Key: k\r\nx-PLAN: paid\r\n"), 0);
    EXPECT_EQ(ask(2, "X-Key: k\r\nx_plan: paid\r\nx-PLAN: paid\r\n"), is_trusted ? 0 : 429);
  }
}

TEST_F(Module, GrpcIsRefusedInItsOwnTerms) {
  start("rules: [{name: r, key: bearer, missing_key: refuse, limit: 1/h}]");
  EXPECT_EQ(ask(1, "Content-Type: application/grpc+proto\r\n"), 200);
  EXPECT_THAT(answer, testing::HasSubstr("grpc-status: 16\r\n"));
  EXPECT_THAT(answer, testing::Not(testing::HasSubstr("json")));
}

TEST_F(Module, AnUnreadableRequestCostsOthersNothing) {
  start("");
  EXPECT_EQ(ask(1, "X: " + std::string(33'000, 'x') + "\r\n"), 431);
  EXPECT_EQ(ask(2, "Host: b\r\n"), 400);
  EXPECT_EQ(ask(3), 0);
}

TEST_F(Module, ABrokenFrameEndsTheConnection) {
  for (const std::string& frames : {module_frame(99, 2), module_frame(headgate_frame_ask, 2),
                                    module_ask(1), std::string(16, '\xff')}) {
    start("rules: [{name: r, count: in_flight, limit: 2}]");
    ask(1);
    tell(frames);
    EXPECT_TRUE(session->is_finished());
  }
}

}  // namespace
}  // namespace headgate::decide
