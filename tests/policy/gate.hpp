#pragma once

#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "headgate/config/load.hpp"
#include "headgate/policy/policy.hpp"

namespace headgate::policy {

using namespace std::chrono_literals;

inline base::Address address(std::string_view text) { return base::parse_address(text).value(); }
inline base::Prefix prefix(std::string_view text) { return base::parse_prefix(text).value(); }

inline config::Config small_config(const std::string& yaml) {
  return config::load_text("tables: {keys: 4096}\n" + yaml);
}

/// An HTTP request, by its parts.
struct Ask {
  std::string target = "/";
  std::string fields;  ///< Lines, without the last line end.
  std::string peer = "192.0.2.1";
  std::string method = "GET";
  std::string host = "a.example";
};

inline Ask with_key(const std::string& key) { return {.fields = "X-Key: " + key}; }

/// A request with the bytes that it points into.
struct Scanned {
  explicit Scanned(const Ask& ask)
      : text(ask.method + " " + ask.target + " HTTP/1.1\r\nHost: " + ask.host + "\r\n" +
             ask.fields + (ask.fields.empty() ? "\r\n" : "\r\n\r\n")),
        request{.peer = address(ask.peer), .head = &head, .port = 80, .proven = true} {
    EXPECT_EQ(http::scan_request(text, head), http::Scan::complete) << text;
  }
  Scanned(const Scanned&) = delete;

  std::string text;
  http::RequestHead head;
  Request request;
};

/// A policy with one worker, on a clock that the test moves.
class Gate : public testing::Test {
 protected:
  void load(const std::string& yaml, Observer* observer = nullptr) {
    policy = std::make_unique<Policy>(small_config(yaml), Policy::Options{.observer = observer});
    pass(0s);
  }

  void reload(const std::string& yaml) {
    policy->reload(small_config(yaml));
    pass(0s);
  }

  void pass(base::Duration time) {
    now.mono += time;
    decider().refresh(now);
    policy->maintain(now);
  }

  Decider& decider() { return policy->decider(0); }
  Decision decide(const Ask& ask = {}) { return decider().decide(Scanned(ask).request, now); }
  bool passes(const Ask& ask = {}) { return decide(ask).verdict == Verdict::allow; }

  /// How many of so many equal requests are allowed.
  int passing(int count, const Ask& ask = {}) {
    int passed = 0;
    for (int sent = 0; sent < count; ++sent) passed += passes(ask) ? 1 : 0;
    return passed;
  }

  Decision decide_bare(Request::Kind kind, std::string_view peer = "192.0.2.1",
                       uint32_t bytes = 0) {
    return decider().decide({.peer = address(peer), .bytes = bytes, .port = 443, .kind = kind},
                            now);
  }

  std::string text_of(const Reply& reply) {
    std::array<char, max_reply_bytes> out{};
    return {out.data(), decider().render_reply(reply, out)};
  }

  std::string quota_lines(const Reply& reply, std::string_view head = "HTTP/1.1 200 OK\r\n\r\n") {
    std::array<char, max_reply_bytes> out{};
    return {out.data(), decider().render_quota(reply, head, out)};
  }

  uint64_t event(std::string_view name) {
    for (const NamedCount& count : policy->stats().events) {
      if (count.name == name) return count.value;
    }
    ADD_FAILURE() << "no event " << name;
    return 0;
  }

  std::unique_ptr<Policy> policy;
  /// Tue, 14 Nov 2023 22:13:20 GMT.
  base::Now now{base::Instant(1000s), 1'700'000'000s - 1000s};
};

inline testing::AssertionResult has(const std::string& text, std::string_view part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
}

/// The message of what `action` throws.
template <class Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace headgate::policy
