#include <archive.h>
#include <archive_entry.h>
#include <gtest/gtest.h>

#include <random>
#include <string>

#include "replaying.hpp"
#include "support/tunnels.hpp"

namespace headgate::replay::testing {
namespace {

std::string compressed(const std::string& text, int filter) {
  std::string out(text.size() + 4096, '\0');
  size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_add_filter(writer, filter);
  archive_write_set_format_raw(writer);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, out.data(), out.size(), &used);
  archive_entry* entry = archive_entry_new();
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_write_header(writer, entry);
  archive_write_data(writer, text.data(), text.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  return out.substr(0, used);
}

/// A pcap of Ethernet frames, all in the given second.
std::string capture_of(const std::vector<test::Bytes>& frames, uint32_t second = 1'700'000'000) {
  using test::be32;
  std::string file =
      be32(0xa1b2c3d4) + be32(0x00020004) + be32(0) + be32(0) + be32(65535) + be32(1);
  for (const test::Bytes& frame : frames)
    file += be32(second) + be32(0) + be32(frame.size()) + be32(frame.size()) + frame;
  return file;
}

std::vector<test::Bytes> exchange_of(const std::string& client, uint16_t port,
                                     const std::string& target = "/") {
  using enum net::Side;
  const test::Path path{.client = client, .client_port = port};
  return {test::tcp_frame(path, outside, {.seq = 10, .flags = test::syn}),
          test::tcp_frame(path, inside, {.seq = 50, .ack = 11, .flags = test::syn | test::ack}),
          test::tcp_frame(path, outside,
                          {.seq = 11, .ack = 51, .data = "GET " + target + " HTTP/1.1\r\n\r\n"})};
}

TEST(ReplayInputs, LogsOfAnyFormatAndCompressionAreMergedByTime) {
  const MemoryFile plain(log_line(2, "/c"));
  const MemoryFile gzip(compressed(log_line(0, "/a"), ARCHIVE_FILTER_GZIP) +
                        compressed(log_line(3, "/d") + "rubbish\n", ARCHIVE_FILTER_GZIP));
  const Pipe zstd(compressed(R"({"ts": 1700006401, "remote_addr": "192.0.2.7", "uri": "/b"})",
                             ARCHIVE_FILTER_ZSTD));
  const Replayed replayed =
      replay_with(two_a_minute, {.inputs = {plain.path(), gzip.path(), zstd.path()}});
  EXPECT_EQ(replayed.column("target"), "/a /b /c /d");
  EXPECT_EQ(replayed.report.records, 5);
  EXPECT_TRUE(holds(to_text(replayed.report), "Log format: JSON; combined"));
  EXPECT_TRUE(holds(to_text(replayed.report), gzip.path() + ":3: "));
}

TEST(ReplayInputs, ACompressedLogThatIsCutShortIsReadAsFarAsItGoes) {
  std::mt19937 random(1);
  std::string log;
  for (int line = 0; line < 600; ++line) {
    std::string target = "/";
    while (target.size() < 900) target += std::to_string(random());
    log += log_line(0, target);
  }
  const std::string whole = compressed(log, ARCHIVE_FILTER_GZIP);
  const Report report = replay_bytes(two_a_minute, whole.substr(0, whole.size() * 3 / 4)).report;
  EXPECT_GT(report.requests.seen, 300);
  ASSERT_EQ(report.problems.count, 1);
  EXPECT_EQ(report.problems.first[0].number, report.requests.seen + 1);
  EXPECT_TRUE(holds(report.problems.first[0].cause, "the rest cannot be read"));
}

TEST(ReplayInputs, CapturesAreMergedByTimeButNotWithLogs) {
  const MemoryFile later(capture_of(exchange_of("192.0.2.7", 40000, "/b"), 1'700'000'009));
  const MemoryFile earlier(
      compressed(capture_of(exchange_of("192.0.2.7", 40001, "/a")), ARCHIVE_FILTER_GZIP));
  const MemoryFile log(log_line(0));
  EXPECT_EQ(replay_with(two_a_minute, {.inputs = {later.path(), earlier.path()}}).column("target"),
            "/a /b");
  EXPECT_THROW(replay_with(two_a_minute, {.inputs = {later.path(), log.path()}}), base::BadInput);
  EXPECT_THROW(replay_with(two_a_minute, {.inputs = {log.path(), log.path()}}), base::BadInput);
}

TEST(ReplayInputs, RequestsAreFoundInsideEveryTunnel) {
  const test::Path outer{.client = "198.51.100.1"};
  const size_t kinds = test::in_every_tunnel(exchange_of("192.0.2.7", 1).front(), outer).size();
  for (size_t kind = 0; kind < kinds; ++kind) {
    std::vector<test::Bytes> frames;
    uint16_t port = 40000;
    for (const char* client : {"192.0.2.7", "192.0.2.7", "2001:db8::8"}) {
      for (const test::Bytes& frame : exchange_of(client, ++port))
        frames.push_back(test::in_every_tunnel(frame, outer)[kind].frame);
    }
    const Replayed replayed = replay_bytes("rules: [{name: r, limit: 1/min}]", capture_of(frames));
    EXPECT_EQ(replayed.column("verdict"), "allow refuse allow") << kind;
    EXPECT_EQ(replayed.column("client"), "192.0.2.7 192.0.2.7 2001:db8::8") << kind;
  }
}

TEST(ReplayInputs, WhatCannotBeReadInsideIsNamed) {
  const test::Bytes filler(64, 'x');
  const auto packet = [&](uint8_t protocol, const test::Bytes& payload) {
    return test::ip_frame({}, net::Side::outside, protocol, payload);
  };
  const std::string capture =
      capture_of({packet(50, filler), packet(50, filler), packet(47, test::be32(0x880b) + filler)});
  EXPECT_TRUE(holds(warnings_text(replay_bytes(two_a_minute, capture).report),
                    "IPsec (2), GRE of another protocol (1)"));
}

}  // namespace
}  // namespace headgate::replay::testing
