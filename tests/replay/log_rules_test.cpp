// Each kind of rule and setting either works on a log, or the report says that it does not.
#include <gtest/gtest.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "replaying.hpp"

namespace headgate::replay::testing {
namespace {

/// Each line has the time, the target, and then `more`.
Replayed replay_lines(const std::string& yaml, const std::string& more,
                      std::initializer_list<std::string> lines, bool suggest = false) {
  std::string log;
  for (const std::string& line : lines) log += "192.0.2.7 " + line + '\n';
  return replay_bytes(yaml, log,
                      {.log_format = "$remote_addr $msec $uri " + more, .suggest = suggest});
}

std::string base64url(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()) + 4, '\0');
  base64_encode_ctx context{};
  base64url_encode_init(&context);
  size_t size = base64_encode_update(&context, text.data(), bytes.size(),
                                     reinterpret_cast<const uint8_t*>(bytes.data()));
  size += base64_encode_final(&context, text.data() + size);
  return text.substr(0, std::min(size, text.find('=')));
}

const std::string token_secret(32, 's');

std::string signed_token(const std::string& claims) {
  const std::string text = base64url(R"({"alg":"HS256"})") + '.' + base64url(claims);
  hmac_sha256_ctx context{};
  hmac_sha256_set_key(&context, token_secret.size(),
                      reinterpret_cast<const uint8_t*>(token_secret.data()));
  hmac_sha256_update(&context, text.size(), reinterpret_cast<const uint8_t*>(text.data()));
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  hmac_sha256_digest(&context, digest.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return text + '.' + base64url(digest);
}

TEST(LogRules, DenyFilesRefuseTheirAddresses) {
  const MemoryFile list("192.0.2.0/29 ; spam\n");
  const Replayed replayed = replay_bytes("deny_files: [" + list.path() + "]\n" + two_a_minute,
                                         log_line(0) + log_line(0, "/", "192.0.2.8"));
  EXPECT_EQ(replayed.column("verdict"), "refuse allow");
}

TEST(LogRules, ADenyFileThatCannotBeReadGetsANote) {
  const Replayed replayed =
      replay_bytes("deny_files: [/no/drop.txt]\n" + two_a_minute, log_line(0));
  EXPECT_TRUE(holds(warnings_text(replayed.report), "/no/drop.txt"));
}

TEST(LogRules, ARequestIsInFlightUpToItsLoggedTime) {
  const std::string rules = "rules: [{name: r, count: in_flight, limit: 1}]";
  const Replayed replayed = replay_lines(
      rules, "$request_time",
      {"1700000006.5 /inside 1.000", "1700000010.5 /long 10.000", "1700000012.5 /after 1.000"});
  EXPECT_EQ(replayed.column("target"), "/long /inside /after");
  EXPECT_EQ(replayed.column("verdict"), "allow refuse allow");
  EXPECT_EQ(warnings_text(replayed.report), "");

  EXPECT_TRUE(
      holds(warnings_text(replay_lines(rules, "$request_time", {"1700000006 / 0.003"}).report),
            "whole seconds"));
  EXPECT_TRUE(holds(warnings_text(replay_bytes(rules, log_line(0)).report), "no $request_time"));
}

TEST(LogRules, CostsFollowThePathAndTheLoggedHeader) {
  const Replayed by_path =
      replay_lines("rules: [{name: r, limit: 10/h, costs: [{match: {path: /big}, cost: 9}]}]", "",
                   {"1700000000 /big", "1700000000 /big", "1700000000 /", "1700000000 /"});
  EXPECT_EQ(by_path.column("verdict"), "allow refuse allow refuse");

  const Replayed by_header = replay_lines("rules: [{name: r, limit: 10/h, cost_header: X-Used}]",
                                          "$status $upstream_http_x_used",
                                          {"1700000000 / 200 30", "1700000001 / 200 -"}, true);
  EXPECT_EQ(by_header.column("verdict"), "allow refuse");
  EXPECT_EQ(by_header.report.rules[0].suggestion->periods[1].most, 31);
}

TEST(LogRules, AReservationIsRefundedByTheLoggedStatus) {
  const Replayed replayed =
      replay_lines("rules: [{name: r, limit: 1/h, charge_on_status: [401], reserve: true}]",
                   "$status", {"1700000000 / 200", "1700000001 / 401", "1700000002 / 200"});
  EXPECT_EQ(replayed.column("verdict"), "allow allow refuse");
}

TEST(LogRules, EveryLimitOfAListMustAdmitAndAMonthIsTheLogs) {
  const Replayed replayed =  // 1701388800 is the first of December.
      replay_lines(
          "rules: [{name: r, limit: [1/s, 2/month]}]", "",
          {"1700000000 /", "1700000000 /", "1700000005 /", "1701388799 /", "1701388801 /"});
  EXPECT_EQ(replayed.column("verdict"), "allow refuse allow refuse allow");
}

TEST(LogRules, TokensAreVerifiedOnTheLogsClock) {
  const std::string bearer = " / Bearer " + signed_token(R"({"sub":"ann","exp":1700001000})");
  const Replayed replayed = replay_lines(
      "jwt: {secret: " + token_secret +
          "}\nrules: [{name: r, limit: 1/day, key: 'jwt:sub', missing_key: skip}]",
      "$http_authorization", {"1700000000" + bearer, "1700000001" + bearer, "1700009000" + bearer});
  EXPECT_EQ(replayed.column("verdict"), "allow refuse allow");
}

TEST(LogRules, WhatWouldNeedTheNetworkGetsANote) {
  const std::string notes = warnings_text(
      replay_bytes("jwt: {keys: 'https://id.invalid/jwks'}\nredis: {url: 'redis://redis.invalid'}\n"
                   "plans: {limits: {free: 1/s}}\nrules: [{name: r, limit: plan, key: 'jwt:sub'}]",
                   log_line(0))
          .report);
  EXPECT_TRUE(holds(notes, "does not fetch jwt.keys"));
  EXPECT_TRUE(holds(notes, "assigned in Redis"));
}

TEST(LogRules, LinesWithoutAPortComeToTheOneThatTheRulesCover) {
  const Replayed replayed = replay_bytes(
      "decide: {module: 'unix:/run/a.sock'}\nrules: [{name: r, limit: 1/h, match: {port: 443}}]",
      log_line(0) + log_line(0));
  EXPECT_EQ(replayed.column("verdict"), "allow refuse");
}

TEST(LogRules, ARuleThatCountedNothingSaysWhyItHasNoSuggestion) {
  const Replayed replayed = replay_bytes("rules: [{name: r, limit: 1/h, match: {host: a.example}}]",
                                         log_line(0), {.host = "b.example", .suggest = true});
  EXPECT_TRUE(holds(warnings_text(replayed.report), "rule r counted nothing"));
}

}  // namespace
}  // namespace headgate::replay::testing
