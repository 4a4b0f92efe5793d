#include "translation.hpp"

namespace headgate::import {
namespace {

/// `$key` is the key of the one limit.
std::string keyed(const std::string& definitions, const std::string& server = "") {
  return translate(definitions + " limit_req_zone $key zone=k:1m rate=1r/m;\n" + "server { " +
                   server + " limit_req zone=k; }");
}

constexpr std::string_view is_exact = "3: exact: limit_req zone=k";
constexpr std::string_view is_approximate = "3: approximate: limit_req zone=k";
constexpr std::string_view has_no_rule = "3: not supported: limit_req zone=k";

TEST(Keys, MapsAreFollowedThroughAChain) {
  expect_parts(keyed("map $http_user_agent $robot { default no; ~*crawl yes; ~^Feed yes; }"
                     "map $robot $key { yes $binary_remote_addr; }"),
               {is_exact, "match: header_regex: user-agent: ['(?i)crawl', '^Feed'] key: 'ip:"});
}

TEST(Keys, TheWordsOfAMapMatchInAnyCaseAndBeforeItsRegexes) {
  expect_parts(keyed("map $arg_plan $key { ~^g $remote_addr; Gold ''; }"),
               {is_exact, R"(match: query_regex: plan: '^g' except: - query_regex: plan: )"
                          R"('(?i)^gold\z')"});
}

TEST(Keys, TheKeyElseTheAddressIsOneRuleUnlessIPv6WouldBeJoined) {
  const std::string map =
      "map $http_x_token $key { '' $binary_remote_addr; default $http_x_token; }";
  expect_parts(keyed(map), {is_exact, "name: k key: 'header:x-token' missing_key: ip", "!k-2"});
  expect_parts(keyed(map, "listen [::]:80;"), {is_exact, "key: 'header:x-token' missing_key: skip",
                                               "match: header: x-token: '' key: 'ip:32/128'"});
}

TEST(Keys, ARequestWithoutOnePartIsCountedByTheRest) {
  expect_parts(keyed("map 1 $key { 1 $remote_addr$cookie_sid; }"),
               {is_exact, "key: ['ip:32/128', 'cookie:sid'] missing_key: skip",
                "match: cookie: sid: '' key: 'ip:32/128'"});
}

TEST(Keys, RemoteUserIsTheBasicUser) {
  expect_parts(keyed("map $remote_user $key { '' $remote_addr; default $remote_user; }"),
               {is_exact, "name: k key: basic_user missing_key: ip"});
}

TEST(Keys, AHeaderKeepsItsUnderscoresOnlyWhereNginxDoes) {
  expect_parts(keyed("map 1 $key { 1 $http_api_key; }"), {"'header:api-key'"});
  expect_parts(keyed("map 1 $key { 1 $http_api_key; }", "underscores_in_headers on;"),
               {"'header:api_key'"});
}

TEST(Keys, GeoTakesTheLongestPrefix) {
  expect_parts(keyed("geo $in { default 1; 10.0.0.0/8 0; 10.1.0.0/16 1; 10.1.2.0/24 0; }"
                     "map $in $key { 1 $remote_addr; }"),
               {is_exact, "- except: - client: 10.0.0.0/8",
                "- client: 10.1.0.0/16 except: - client: 10.1.2.0/24"});
  expect_parts(keyed("geo $key { ranges; 10.0.0.0-10.0.0.5 office; }"),
               {is_exact, "client: [10.0.0.0/30, 10.0.0.4/31] key: all"});
}

TEST(Keys, GeoOnAHeaderKnowsALoneAddress) {
  expect_parts(keyed("geo $http_x_client $in { default 1; 10.2.0.0/15 0; }"
                     "map $in $key { 1 $remote_addr; }"),
               {is_approximate, R"(x-client: '^10\.(?:2|3)\.\d+\.\d+$')"});
}

TEST(Keys, ARegexOnTheAddressBecomesPrefixes) {
  expect_parts(keyed(R"(map $remote_addr $key { ~^172\.(1[6-9]|2\d|3[01])\. ''; )"
                     R"(~^10\.\d+\.\d+\.\d+$ ''; default $remote_addr; })"),
               {is_exact, "172.16.0.0/12", "10.0.0.0/8"});
}

TEST(Keys, MethodAndPathInOneTextAreTakenApart) {
  expect_parts(keyed("map $request_method:$uri $key { ~^(POST|PUT):/login $remote_addr; }"),
               {is_exact, "match: method: [POST, PUT] path_regex: '^/login'"});
}

TEST(Keys, HostAndPathInOneTextAreTakenApart) {
  expect_parts(keyed("map $host$uri $key { shop.test/ $remote_addr; }"),
               {is_exact, "match: host: shop.test path: / key"});
  expect_parts(keyed("map $host$uri $key { ~^shop.*/cart $remote_addr; }"),
               {is_approximate, "host_regex: '^shop.*$' path_regex: '^/cart'"});
}

TEST(Keys, SetIsFollowed) {
  expect_parts(keyed("", "set $key ''; if ($request_method = POST) { set $key $remote_addr; }"),
               {is_exact, "match: method: POST key: 'ip:32/128'"});
}

TEST(Keys, SetMayUseWhatItsIfHasCaptured) {
  expect_parts(keyed("", "if ($http_authorization ~* 'Bearer (.+)') { set $key $1; }"),
               {is_approximate, "key: bearer"});
}

TEST(Keys, WhatAScriptMayAssignIsNotTakenToBeEmpty) {
  for (const char* script : {"set_by_lua_block $key { return 1 }", "set_md5 $key $uri;",
                             "rewrite_by_lua_block { ngx.var.key = 1 }"})
    expect_parts(keyed("", std::string("set $key ''; ") + script), {has_no_rule});
}

TEST(Keys, TheRequestLineIsMethodAndTarget) {
  expect_parts(keyed("map $request $key { '~^POST /login' $remote_addr; }"),
               {is_approximate, "method: POST target_regex:"});
}

TEST(Keys, ACaptureStandsForTheNearestKey) {
  expect_parts(keyed("map $http_cookie $key { ~session=(?<id>[^\\;]+) $id; }"),
               {is_approximate, "key: 'cookie:session'"});
  expect_parts(keyed("map $http_x_id $key { ~^(.+)$ $1; }"), {is_exact, "key: 'header:x-id'"});
}

TEST(Keys, ACapturedBearerTokenCanBeCompared) {
  expect_parts(
      keyed("map $http_authorization $token { '~*^Bearer (.+)$' $1; }"
            "map $token $key { partner ''; default $token; }"),
      {is_approximate, "except: - header_regex: authorization: '(?i)^(?i:bearer) +partner$'",
       "key: bearer"});
  expect_parts(keyed("map $uri $part { ~^/(\\w+)/ $1; } map $part $key { api $remote_addr; }"),
               {has_no_rule, "captured"});
}

TEST(Keys, WhatHasNoEqualIsNamed) {
  expect_parts(keyed("map $geoip_country_code $key { NL $remote_addr; }"),
               {has_no_rule, "in the map at n.conf:2, Headgate has no match that equals $geoip"});
  expect_parts(keyed("map $host$uri $key { ~x $remote_addr; }"), {has_no_rule, "no plain mark"});
  expect_parts(keyed("map $key $key { default $key; }"), {has_no_rule, "in a circle"});
  expect_parts(keyed("map $uri $key { include gone.map; default $remote_addr; }"),
               {is_approximate, "are missing"});
}

}  // namespace
}  // namespace headgate::import
