#include "headgate/control/protocol.hpp"

#include <nlohmann/json.hpp>

#include "support.hpp"

namespace headgate::control {
namespace {

Json echo_key(const std::string& command, const Fields& fields) {
  if (command == "fail") throw base::Failure("no luck");
  return {{"key", fields.text("key")}, {"size", fields.text("key").size()}};
}

Json exchange(const std::string& request) {
  return decode_reply(answer(request, echo_key).value());
}

TEST(Protocol, NoReplyComesBeforeTheLineEnds) {
  const std::string request = encode_request("echo", {{"key", "a\nb"}});
  for (size_t size = 0; size < request.size(); ++size) {
    EXPECT_FALSE(answer(request.substr(0, size), echo_key));
  }
  EXPECT_EQ(exchange(request).at("key"), "a\nb");
}

TEST(Protocol, ArgumentsArriveByteForByte) {
  for (const std::string& key : {std::string("plain"), std::string("caf\xc3\xa9"), std::string(),
                                 std::string("\xff\0\xc3", 3), std::string("\xef\xbf\xbd\xff")}) {
    std::string received;
    answer(encode_request("x", {{"key", encode_bytes(key)}}),
           [&](const auto&, const Fields& fields) {
             received = fields.text("key");
             return Json();
           });
    EXPECT_EQ(received, key);
  }
}

TEST(Protocol, ReplyIsAsciiWhateverTheText) {
  expect_parts(*answer(encode_request("x", {{"key", encode_bytes("\xff\x1b")}}), echo_key),
               {R"("key":"\ufffd\u001b")"});
}

TEST(Protocol, EachBadRequestIsRefusedByName) {
  std::string wide = R"({"version":1)";
  for (int i = 0; i < 100; ++i) wide += ",\"f" + std::to_string(i) + "\":0";
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "2: request: not a JSON object"},
      {"GET / HTTP/1.1", "2: request: not a JSON object"},
      {"[1]", "2: request: not a JSON object"},
      {R"({"version":1e999})", "2: request: not a JSON object"},
      {R"({"command":"x"})", "1: request: this appliance speaks protocol version 1"},
      {R"({"version":2,"command":"x"})", "1: request: this appliance speaks protocol version 1"},
      {R"({"version":1})", "2: request: command: missing"},
      {R"({"version":1,"command":7})", "2: request: command: not text"},
      {R"({"version":1,"command":"x","key":[256]})", "2: request: key: not text"},
      {R"({"version":1,"command":"fail"})", "1: no luck"},
      {std::string(60'000, '['), "2: request: nested more than 3 deep"},
      {wide + "}", "2: request: more than 16 fields"},
      {std::string(max_request_bytes, ' '), "2: request: longer than 65536 bytes"},
  };
  for (const auto& bad : cases) {
    expect_parts(error_of([&] { exchange(bad.first + "\n"); }), {bad.second});
  }
}

TEST(Protocol, RefusalDoesNotQuoteTheRequest) {
  EXPECT_EQ(answer("{\"key\":\"secret\n", echo_key)->find("secret"), std::string::npos);
}

TEST(Protocol, ClientRefusesToSendTooMuch) {
  const Json fields{{"key", std::string(max_request_bytes, 'k')}};
  expect_parts(error_of([&] { encode_request("x", fields); }), {"2: ", "65536"});
}

TEST(Protocol, ForeignReplyIsAFailure) {
  for (const char* line : {"-ERR unknown", "{}", "[]", R"({"version":2,"result":{}})"}) {
    expect_parts(error_of([&] { decode_reply(line); }), {"1: ", "protocol version 1"});
  }
}

}  // namespace
}  // namespace headgate::control
