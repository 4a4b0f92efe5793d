#include "control/server.hpp"

#include <sys/stat.h>

#include <future>
#include <nlohmann/json.hpp>

#include "control/unix_address.hpp"
#include "headgate/control/client.hpp"
#include "support.hpp"

namespace headgate::control {
namespace {

class Socket : public testing::Test {
 protected:
  /// Tells the caller's user id, and pads the reply of "large" past any socket buffer.
  void serve(base::Duration patience = std::chrono::minutes(1)) {
    const auto respond = [](std::string_view received, uid_t caller) {
      return answer(received, [&](const std::string& command, const Fields&) {
        return Json{{"uid", caller}, {"pad", std::string(command == "large" ? 1 << 20 : 0, 'x')}};
      });
    };
    server.emplace("test", respond, patience);
    server->listen(std::make_shared<Listener>(path));
  }

  base::Descriptor connect_and_send(std::string_view bytes) {
    base::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
    EXPECT_EQ(::connect(socket.get(), UnixAddress(path).get(), sizeof(sockaddr_un)), 0);
    ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return socket;
  }

  static bool is_closed(const base::Descriptor& socket) {
    pollfd entry{socket.get(), POLLRDHUP};
    return ::poll(&entry, 1, 0) == 1;
  }

  Json ask(const std::string& command = "who") { return call(path, command, Json::object()); }

  TemporaryFolder folder;
  const std::string path = folder / "control.sock";
  std::optional<Server> server;
};

TEST_F(Socket, IsForOwnerAndGroupWhateverTheUmask) {
  for (const mode_t mask : {0, 022, 077}) {
    const mode_t usual = ::umask(mask);
    const Listener listener(folder / "made/for/it.sock");
    ::umask(usual);
    EXPECT_EQ(std::filesystem::status(folder / "made/for/it.sock").permissions(),
              std::filesystem::perms(0660));
  }
}

TEST_F(Socket, ASlowRequestKeepsNoOtherWaiting) {
  std::promise<void> begun;
  std::promise<void> may_end;
  const auto respond = [&](std::string_view received, uid_t) {
    return answer(received, [&](const std::string& command, const Fields&) {
      if (command == "slow") {
        begun.set_value();
        may_end.get_future().wait();
      }
      return Json{{"did", command}};
    });
  };
  Server front("front", respond, Server::default_patience,
               [](std::string_view received) { return received.find("slow") != received.npos; });
  front.listen(std::make_shared<Listener>(path));

  std::future<Json> slow = std::async(std::launch::async, [&] { return ask("slow"); });
  begun.get_future().wait();
  EXPECT_EQ(ask("quick").at("did"), "quick");
  may_end.set_value();
  EXPECT_EQ(slow.get().at("did"), "slow");
}

TEST_F(Socket, StaleOneIsReplaced) {
  {
    const base::Descriptor dead(::socket(AF_UNIX, SOCK_STREAM, 0));
    ASSERT_EQ(::bind(dead.get(), UnixAddress(path).get(), sizeof(sockaddr_un)), 0);
  }
  expect_parts(error_of([&] { ask(); }), {"1: ", "no appliance listens here"});
  serve();
  EXPECT_EQ(ask().at("uid"), ::geteuid());
}

TEST_F(Socket, LiveOneIsLeftAlone) {
  serve();
  expect_parts(error_of([&] { Listener{path}; }), {"1: control_socket: ", "another instance"});
  EXPECT_EQ(ask().at("uid"), ::geteuid());
}

TEST_F(Socket, OtherFilesAreNeverRemoved) {
  {
    const Listener listener(path);
    std::ofstream(folder / "other") << "mine";
    std::filesystem::rename(folder / "other", path);
  }
  expect_parts(error_of([&] { Listener{path}; }), {"1: ", "not a socket"});
  EXPECT_EQ(read_file(path), "mine");
}

TEST_F(Socket, IsRemovedAtTheEnd) {
  serve();
  server.reset();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Socket, PathTooLongIsRefusedNotCut) {
  expect_parts(error_of([&] { Listener{folder / std::string(108, 'x')}; }), {"2: ", "107 bytes"});
}

TEST_F(Socket, StuckClientsKeepNobodyOut) {
  serve();
  std::vector<base::Descriptor> stuck(Server::max_clients + 10);
  for (base::Descriptor& client : stuck) client = connect_and_send("{");
  stuck.push_back(connect_and_send(encode_request("large", Json::object())));  // It never reads.
  connect_and_send(encode_request("large", Json::object()));                   // It leaves at once.
  EXPECT_EQ(ask("large").at("pad").get<std::string>().size(), 1 << 20);
  EXPECT_TRUE(is_closed(stuck.front()));
  EXPECT_FALSE(is_closed(stuck.back()));
}

TEST_F(Socket, SilentClientIsClosedInTime) {
  serve(std::chrono::milliseconds(10));
  const base::Descriptor silent = connect_and_send("");
  EXPECT_TRUE(eventually([&] { return is_closed(silent); }));
}

}  // namespace
}  // namespace headgate::control
