#include "headgate/decide/service.hpp"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <thread>

#include "headgate/base/descriptor.hpp"
#include "rig.hpp"

namespace headgate::decide {
namespace {

/// Real sockets and two threads.
struct Served : testing::Test {
  void start(const std::string& yaml) {
    policy.emplace(config::load_text("tables: {keys: 1024}\n" + yaml),
                   policy::Policy::Options{.workers = 2});
    // The kernel chooses an abstract name.
    ASSERT_EQ(bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof(sa_family_t)), 0);
    ASSERT_EQ(getsockname(listener.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    ASSERT_EQ(listen(listener.get(), 16), 0);
    service.emplace(
        *policy, Service::Options{.listeners = {{Protocol::http, listener.get()}}, .threads = 2});
  }

  /// Sends all, ends its side, and counts the answers with this status.
  size_t converse(const std::string& calls, const std::string& status) {
    const base::Descriptor client(socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(connect(client.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    const std::jthread writer([&] {
      EXPECT_EQ(send(client.get(), calls.data(), calls.size(), MSG_NOSIGNAL), std::ssize(calls));
      shutdown(client.get(), SHUT_WR);
    });
    std::string answers;
    std::array<char, 4096> piece{};
    for (ssize_t got = 0; (got = recv(client.get(), piece.data(), piece.size(), 0)) > 0;) {
      answers.append(piece.data(), got);
    }
    size_t count = 0;
    for (size_t at = 0; (at = answers.find("HTTP/1.1 " + status, at)) != answers.npos; ++at)
      ++count;
    return count;
  }

  base::Descriptor listener{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  sockaddr_un address{.sun_family = AF_UNIX};
  socklen_t size = sizeof address;
  std::optional<policy::Policy> policy;
  std::optional<Service> service;
};

TEST_F(Served, ThreadsShareOneLimitAndAnswerEveryPipelinedCall) {
  start("rules: [{name: r, limit: 100/day}]");
  std::string calls;
  for (int call = 0; call < 2000; ++call)
    calls += "GET /check HTTP/1.1\r\nX-Forwarded-For: ::1\r\n\r\n";
  std::atomic<size_t> refused = 0;
  {
    const std::jthread first([&] { refused += converse(calls, "429"); });
    const std::jthread second([&] { refused += converse(calls, "429"); });
  }
  EXPECT_EQ(refused, 3900);
  EXPECT_EQ(service->stats().requests[static_cast<size_t>(Protocol::http)].allowed, 100);
}

TEST_F(Served, AnOversizedCallHearsWhyAlthoughItGoesOnSending) {
  start("");
  EXPECT_EQ(converse("GET /check HTTP/1.1\r\nX: " + std::string(2 << 20, 'x'), "431"), 1);
}

}  // namespace
}  // namespace headgate::decide
