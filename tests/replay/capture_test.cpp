#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "capture_builder.hpp"
#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

Conversation four_requests(Conversation conversation = {}) {
  return conversation.open().get("/a").get("/b").get("/c").get("/d");
}

std::string raw_pcap(const Conversation& conversation, uint32_t snap_length = 262144) {
  return pcap_of(Link::raw, conversation.packets, snap_length);
}

std::string post_head(size_t body_bytes) {
  return "POST /up HTTP/1.1\r\nHost: a\r\nContent-Length: " + std::to_string(body_bytes) +
         "\r\n\r\n";
}

const std::string next_head = "GET /next HTTP/1.1\r\nHost: a\r\n\r\n";

TEST(CaptureReplaying, EveryLinkTypeGivesTheSameDecisionsAndARefusalEndsNothing) {
  for (const Link link :
       {Link::ethernet, Link::raw, Link::null, Link::loop, Link::cooked, Link::cooked_v2}) {
    for (const bool v6 : {false, true}) {
      SCOPED_TRACE(std::to_string(static_cast<int>(link)) + (v6 ? " v6" : " v4"));
      const Replayed replayed =
          replay_bytes(two_a_minute, pcap_of(link, on_link(link, four_requests({v6}).packets)));
      ASSERT_EQ(replayed.column("verdict"), "allow allow refuse refuse");
      EXPECT_EQ(replayed.decisions[0]["client"], v6 ? "2001:db8::7" : "192.0.2.7");
    }
  }
}

TEST(CaptureReplaying, PcapngComesThroughAPipeWithItsTimes) {
  const Pipe pipe(pcapng_of(Link::raw, four_requests().packets));
  const Replayed replayed = replay_path(two_a_minute, pipe.path());
  ASSERT_EQ(replayed.column("target"), "/a /b /c /d");
  EXPECT_DOUBLE_EQ(replayed.decisions[0]["time"], capture_start + 0.003);
}

TEST(CaptureReplaying, APacketSeenOnTwoInterfacesCountsOnce) {
  for (const Link link : {Link::cooked, Link::cooked_v2}) {
    std::vector<std::string> frames;
    const Conversation conversation = four_requests();
    for (std::string packet : conversation.packets) {
      frames.push_back(on_link(link, packet, 1));
      --packet[8];  // Routing lowers the TTL.
      frames.push_back(on_link(link, packet, 2));
    }
    const Report report =
        replay_bytes("rules: [{name: r, count: packets, limit: 100/s}]", pcap_of(link, frames))
            .report;
    EXPECT_EQ(report.duplicates, conversation.packets.size());
    EXPECT_EQ(report.requests.seen, 4);
    EXPECT_EQ(report.rules[0].stats.matched, 6);
  }
}

TEST(CaptureReplaying, AFrameJoinedByOffloadsIsReadWholeEvenWithoutAnIpLength) {
  for (const size_t body_bytes : {3'000, 100'000}) {
    for (const bool v6 : {false, true}) {
      Conversation conversation{v6};
      conversation.open().send(post_head(body_bytes) + std::string(body_bytes, 'x') + next_head);
      conversation.packets.back().replace(v6 ? 4 : 2, 2, be16(0));
      EXPECT_EQ(replay_bytes(two_a_minute, raw_pcap(conversation)).column("target"), "/up /next");
    }
  }
}

TEST(CaptureReplaying, AJoinedFrameCountsAsThePacketsThatItWasOnTheWire) {
  Conversation conversation{.server_port = 22};
  conversation.send(std::string(10 * 1460, 'x'));
  const Replayed replayed =
      replay_bytes("rules: [{name: r, count: packets, limit: 100/s}]", raw_pcap(conversation));
  EXPECT_EQ(replayed.report.rules[0].stats.matched, 10);
}

TEST(CaptureReplaying, RequestsPastAGapAreFound) {
  Conversation conversation = four_requests();
  conversation.packets.erase(conversation.packets.begin() + 5);
  EXPECT_EQ(replay_bytes(two_a_minute, raw_pcap(conversation)).column("target"), "/a /c /d");
}

TEST(CaptureReplaying, ATruncatedPacketIsLocatedAndWhatItHoldsIsRead) {
  Conversation conversation;
  conversation.open().send(post_head(1000) + std::string(1000, 'x')).answer().get("/next");
  const Replayed replayed = replay_bytes(two_a_minute, raw_pcap(conversation, 200));
  EXPECT_EQ(replayed.column("target"), "/up /next");
  EXPECT_EQ(replayed.report.problems.count, 1);
  EXPECT_TRUE(holds(warnings_text(replayed.report), "packet 4: its last 892 bytes"));
}

TEST(CaptureReplaying, AFileCutShortIsReadUpToTheCut) {
  std::string file = raw_pcap(four_requests());
  file.resize(file.size() - 5);
  const Replayed replayed = replay_bytes(two_a_minute, file);
  EXPECT_EQ(replayed.column("target"), "/a /b /c /d");
  EXPECT_TRUE(holds(warnings_text(replayed.report), "cannot be read past packet 10"));
}

TEST(CaptureReplaying, WithoutASynTheInspectedPortIsTheServers) {
  Conversation conversation{.client_port = 2000, .server_port = 8080};
  conversation.get("/a").get("/b");
  EXPECT_EQ(replay_bytes("inspect: {http: 8080}\n" + two_a_minute, raw_pcap(conversation))
                .column("target"),
            "/a /b");
}

TEST(CaptureReplaying, ASynOutweighsThePorts) {
  const Conversation conversation = four_requests({.client_port = 443, .server_port = 8080});
  EXPECT_EQ(replay_bytes("inspect: {http: 8080}\n" + two_a_minute, raw_pcap(conversation))
                .column("client"),
            "192.0.2.7 192.0.2.7 192.0.2.7 192.0.2.7");
}

TEST(CaptureReplaying, ACaptureOfOtherPortsNamesThem) {
  const Report report =
      replay_bytes(two_a_minute, raw_pcap(four_requests({.server_port = 8080}))).report;
  EXPECT_EQ(report.requests.seen, 0);
  EXPECT_TRUE(holds(to_text(report), "8080 (11 packets)"));
}

TEST(CaptureReplaying, AnUnknownLinkTypeIsNamed) {
  EXPECT_TRUE(holds(refusal_of(pcap_of(Link::wifi, {})), "802.11"));
}

}  // namespace
}  // namespace headgate::replay::testing
