#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>

namespace headgate::test {

/// Seeded HTTP messages in many spellings.
class Streams {
 public:
  explicit Streams(uint32_t seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }

  /// One that nginx serves, and after which it keeps the connection.
  std::string request() {
    is_odd_ = below(3) == 0;
    std::string text = odd({"\r\n", "\n", "\r\n\r\n", "\r"});
    text += pick({"GET", "GET", "GET", "POST", "HEAD", "DELETE", "M-SEARCH"});
    text += ' ' + odd({" ", "  "});
    text += odd({"http://B.example", "https://b.example.:8443", "http://[::1]:80"});
    text += path();
    text += pick({"", "", "?id=7&x=//.%zz", "?", "#top", "?a#b"});
    text += ' ' + odd({" "});
    text += "HTTP/1.1" + odd({" ", "0"});
    text += line_end();
    text += other_fields();
    text += field("Host", pick({"a.example", "a.example:8080", "A.Example.", "[2001:DB8::1]:80",
                                "a-rather-long-name.of.more-than-one-vector.example"}));
    text += other_fields();
    return text + framed_body();
  }

  std::string response() {
    is_odd_ = below(3) == 0;
    std::string text = odd({"\r\n"});
    text += pick({"HTTP/1.1 200 OK", "HTTP/1.0 404 Not Found", "HTTP/1.1 204 ", "HTTP/1.1 200"});
    text += line_end();
    text += other_fields();
    return text + framed_body();
  }

  /// With one or two small changes, mostly to bytes that have a meaning.
  std::string slightly_off(std::string text) {
    using namespace std::string_view_literals;
    for (size_t changes = 1 + below(2); changes > 0; --changes) {
      const size_t at = below(text.size());
      const std::string_view piece = pick({"\r",
                                           "\n",
                                           "\r\n",
                                           " ",
                                           "\t",
                                           ":",
                                           "/",
                                           ".",
                                           "%",
                                           "?",
                                           "#",
                                           "0",
                                           "A",
                                           ";",
                                           "\0"sv,
                                           "\x7f",
                                           "\xe9",
                                           "",
                                           "",
                                           "Content-Length: 3\r\n",
                                           "Transfer-Encoding: chunked\r\n"});
      const size_t line_start = text.rfind('\n', at) + 1;
      const size_t place = below(3) == 0 ? line_start : at;
      text.replace(place, below(2), piece);
    }
    return text;
  }

 private:
  std::string_view pick(std::initializer_list<std::string_view> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string odd(std::initializer_list<std::string_view> choices) {
    return std::string(is_odd_ && below(3) == 0 ? pick(choices) : "");
  }
  std::string line_end() { return is_odd_ && below(4) == 0 ? "\n" : "\r\n"; }

  std::string path() {
    std::string text;
    for (size_t segments = 1 + below(4); segments > 0; --segments) {
      text += '/';
      text += pick({"api", "v1", "login", "a.b", "", ".", "x/..", "x/%2e%2E", "%6cogin", "%2F",
                    "...", "%252e", "%3f", "a+b", "caf\xc3\xa9", ".well-known"});
      if (below(8) == 0) text += '/' + std::string(below(70), 'p');
    }
    return text;
  }

  std::string field(std::string_view name, std::string_view value) {
    std::string text(name);
    if (below(4) == 0) text[0] ^= 0x20;
    text += is_odd_ ? pick({":", ": ", ":   "}) : ": ";
    text += value;
    text += odd({" ", "\r\r\n-"});
    return text + line_end();
  }

  std::string other_fields() {
    std::string text;
    for (size_t count = below(40) == 0 ? 20 + below(30) : below(4); count > 0; --count) {
      text += odd({"No-Colon\r\n", "Content_Length: 9\r\n", "x.y: z\n", "Tab: a\tb\r\n"});
      const auto name = pick({"Accept", "User-Agent", "X-Key", "Cookie", "Connection", "Hosted",
                              "Content-Type", "Trailer", "Upgrade-Insecure-Requests"});
      const size_t size = below(50);
      text += field(name, name == "Connection" ? "keep-alive" : "id=" + std::string(size, 'v'));
    }
    return text;
  }

  /// The last field, the empty line and a body that looks like a request.
  std::string framed_body() {
    const std::string data = "GET /inner HTTP/1.1\r\nHost: in\r\n\r\n";  // 33 bytes, or 0x21.
    const size_t kind = below(4);
    std::string text;
    if (kind == 0) text = field("Content-Length", pick({"33", "0033"}));
    if (kind == 1) text = field("Transfer-Encoding", pick({"chunked", "Chunked"}));
    text += line_end();
    if (kind != 1) return kind == 0 ? text + data : text;
    for (size_t chunks = below(3); chunks > 0; --chunks) {
      text += pick({"21", "0021", "21;a=\"b\"", "21 x"});
      text += "\r\n" + data + "\r\n";
    }
    text += pick({"0\r\n", "00;last\r\n", "0\r\nChecksum: 1\r\nOther: 2\r\n"});
    return text + "\r\n";
  }

  std::mt19937 random_;
  bool is_odd_ = false;  // Spell this message in ways that clients rarely do.
};

}  // namespace headgate::test
