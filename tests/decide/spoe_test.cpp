#include <gmock/gmock.h>

#include <map>

#include "rig.hpp"
#include "spop.hpp"

namespace headgate::decide {
namespace {

using Variables = std::map<std::string, std::string>;

std::string hello(std::string_view versions = "1.5, 2.0", uint32_t frame_size = 16380) {
  std::string out;
  spop::Writer(out, spop::FrameType::haproxy_hello)
      .name("supported-versions")
      .value(versions)
      .name("max-frame-size")
      .value(frame_size)
      .name("capabilities")
      .value("pipelining,async");
  return out;
}

std::string request_message(const std::string& id, bool is_logged, bool is_stopping = false) {
  std::string out;
  spop::Writer(out, spop::FrameType::notify, 7, 1)
      .name("headgate-request")
      .byte(7)
      .name("client")
      .byte(6)
      .byte(192)
      .byte(0)
      .byte(2)
      .byte(1)
      .name("method")
      .value("GET")
      .name("target")
      .value("https://a.example/")
      .name("headers")
      .value("host: a.example\r\n\r\n")
      .name("id")
      .value(id)
      .name("logged")
      .byte(is_logged ? 0x11 : 0)
      .name("stopping")
      .byte(is_stopping ? 0x11 : 0x01);
  return out;
}

std::string response_message(const std::string& id, uint32_t status) {
  std::string out;
  spop::Writer(out, spop::FrameType::notify, 7, 2)
      .name("headgate-response")
      .byte(2)
      .name("id")
      .value(id)
      .name("status")
      .value(status);
  return out;
}

std::string log_line(const std::string& id, const std::string& status, const char* error = "-") {
  return "<134>1 2026-01-01T00:00:00Z - haproxy 1 - [headgate id=\"" + id + "\" status=\"" +
         status + "\" error=\"" + error + "\"] GET /[headgate id=\"other\"]\n";
}

/// The variables of an ACK, or the pairs of another frame.
Variables read_frame(const std::string& frame) {
  spop::Reader reader(frame);
  EXPECT_EQ(reader.flags(), frame.size() - 4);
  const bool is_ack = reader.byte() == static_cast<uint8_t>(spop::FrameType::ack);
  reader.flags();
  reader.varint();
  reader.varint();
  Variables variables;
  while (!reader.at_end()) {
    for (int skipped = 0; is_ack && skipped < 3; ++skipped) reader.byte();
    const std::string name(reader.text());
    const spop::Value value = reader.value();
    variables[name] =
        value.number ? std::to_string(*value.number) : std::string(value.text.value());
  }
  EXPECT_FALSE(reader.has_failed());
  return variables;
}

struct Spoe : testing::Test {
  void start(const std::string& yaml, uint32_t frame_size = 16380) {
    rig.emplace(yaml);
    frames = &rig->open(Protocol::spoe);
    log = &rig->open(Protocol::spoe);
    ASSERT_EQ(say(hello("2.0", frame_size))["capabilities"], "pipelining");
  }
  Variables say(const std::string& frame) { return read_frame(rig->say(*frames, frame)); }
  std::string verdict(const std::string& id, bool is_logged = true) {
    return say(request_message(id, is_logged))["verdict"];
  }

  std::optional<Rig> rig;
  Session* frames = nullptr;
  Session* log = nullptr;
};

const char* const one_in_flight = "rules: [{name: r, count: in_flight, limit: 1}]";

TEST(Spop, VarintsGrowAtTheSpecificationsBounds) {
  for (const auto& [number, size] : std::map<uint64_t, size_t>{
           {239, 1}, {240, 2}, {2287, 2}, {2288, 3}, {264431, 3}, {264432, 4}, {UINT64_MAX, 10}}) {
    std::string out;
    spop::Writer(out, spop::FrameType::ack, number, 0).byte(0);
    EXPECT_EQ(out.size(), 11 + size);
    EXPECT_EQ(spop::Reader(std::string_view(out).substr(9)).varint(), number);
  }
}

TEST_F(Spoe, AFaultyOpeningGetsItsStatusCode) {
  for (const auto& [frame, code] : {std::pair{hello("1.0"), "8"},
                                    {hello("2.0", 255), "9"},
                                    {request_message("a", false), "4"},
                                    {"GET / HTTP/1.1\r\n", "3"}}) {
    rig.emplace("");
    frames = &rig->open(Protocol::spoe);
    EXPECT_EQ(say(frame)["status-code"], code);
    EXPECT_TRUE(frames->is_finished());
  }
}

TEST_F(Spoe, ARefusalFitsTheSmallestFrame) {
  start("deny: [192.0.2.1]\nresponse: {body: " + std::string(300, 'x') + "}", 256);
  const std::string ack = rig->say(*frames, request_message("a", false));
  EXPECT_LE(ack.size(), 260);
  EXPECT_EQ(read_frame(ack)["status"], "429");
}

TEST_F(Spoe, ALoggedRequestEndsWithItsLineAndAnotherWithItsResponse) {
  start(one_in_flight);
  EXPECT_EQ(verdict("a"), "allowed");
  say(response_message("a", 200));
  EXPECT_EQ(verdict("b"), "refused");
  rig->say(*log, log_line("a", "200"));
  EXPECT_EQ(verdict("c", false), "allowed");
  say(response_message("c", 200));
  EXPECT_EQ(rig->haproxy.open(), 0);
}

TEST_F(Spoe, AClientCannotEndARequestByWhatItHasLogged) {
  start(one_in_flight);
  verdict("other");
  rig->say(*log, log_line("a", "200") + log_line("", "400"));
  EXPECT_EQ(rig->haproxy.open(), 1);
}

TEST_F(Spoe, HaproxysOwnErrorRefundsButALostClientDoesNot) {
  start("rules: [{name: r, charge_on_status: [401], reserve: true, limit: 1/h}]");
  verdict("a");
  rig->say(*log, log_line("a", "503"));
  EXPECT_EQ(verdict("b"), "allowed");
  rig->say(*log, log_line("b", "-1"));
  EXPECT_EQ(verdict("c"), "refused");
}

TEST_F(Spoe, ACallThatHaproxyGaveUpOnHoldsNoPlace) {
  start(one_in_flight);
  rig->say(*log, log_line("a", "200", "1"));
  verdict("a");
  EXPECT_EQ(verdict("b"), "allowed");
}

TEST_F(Spoe, AClosedLogFreesItsPlacesAndTheResponsesStillCount) {
  for (const bool has_spoken : {false, true}) {
    start(R"(rules: [{name: busy, count: in_flight, limit: 2},
                     {name: auth, charge_on_status: [401], limit: 1/h}])");
    if (has_spoken) rig->say(*log, log_line("earlier", "200"));
    verdict("answered");
    say(response_message("answered", 200));
    verdict("waiting");
    rig->close(*log);
    EXPECT_EQ(rig->haproxy.open(), 0);
    EXPECT_EQ(verdict("a"), "allowed");
    say(response_message("waiting", 401));
    EXPECT_EQ(say(request_message("b", true))["rule"], "auth");
  }
}

TEST_F(Spoe, CallsOfAStoppingProcessWaitForNoLogLine) {
  start(one_in_flight);
  rig->pass(1s);
  rig->close(*log);
  verdict("sent before the stop");
  say(response_message("sent before the stop", 200));
  rig->pass(1s);
  EXPECT_EQ(say(request_message("sent after it", true, true))["verdict"], "allowed");
  EXPECT_EQ(verdict("a"), "allowed");
  EXPECT_EQ(verdict("b"), "refused");
}

TEST_F(Spoe, AProbeOfThePortEndsNoRequest) {
  start(one_in_flight);
  verdict("a");
  rig->pass(1s);
  rig->close(rig->open(Protocol::spoe));
  EXPECT_EQ(verdict("b"), "refused");
}

TEST_F(Spoe, ARequestThatIsNeverReportedEndsWithItsLease) {
  start(one_in_flight);
  verdict("a");
  rig->pass(HaproxyRequests::lease - 1s);
  EXPECT_EQ(verdict("b"), "refused");
  rig->pass(1s);
  EXPECT_EQ(verdict("c"), "allowed");
  EXPECT_EQ(rig->count(Event::end_not_reported), 1);
}

}  // namespace
}  // namespace headgate::decide
