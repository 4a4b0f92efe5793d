// Sends generated streams to a real nginx, and compares its log with what the scan reads.

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "http/invariants.hpp"
#include "http/streams.hpp"

namespace headgate::http {
namespace {

/// Each as method, host, path and X-Key, with a bar before each.
using Requests = std::vector<std::string>;

class Nginx {
 public:
  Nginx() {
    if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("mkdtemp failed");
    choose_port();
    std::ofstream(folder_ + "/nginx.conf")
        << "daemon off; master_process off; pid pid; error_log stderr crit; events {} http {"
           "client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;"
           "scgi_temp_path t; log_format seen '$connection $status "
           "|$request_method|$host|$uri|=$http_x_key'; access_log log seen buffer=64k;"
           "server { listen 127.0.0.1:"
        << ntohs(address_.sin_port) << "; return 200; } }";
    const char* program = access("/usr/sbin/nginx", X_OK) == 0 ? "/usr/sbin/nginx" : "nginx";
    const char* arguments[] = {program,  "-p", folder_.c_str(), "-e",
                               "stderr", "-c", "nginx.conf",    nullptr};
    if (posix_spawnp(&pid_, program, nullptr, nullptr, const_cast<char**>(arguments), environ)) {
      throw std::runtime_error("cannot start nginx; is it installed?");
    }
  }

  ~Nginx() {
    stop();
    std::filesystem::remove_all(folder_);
  }

  /// On a connection of its own, which nginx has closed when this returns.
  void send(std::string_view stream) {
    const int socket = connect();
    ::send(socket, stream.data(), stream.size(), MSG_NOSIGNAL);
    shutdown(socket, SHUT_WR);
    std::array<char, 4096> reply{};
    while (recv(socket, reply.data(), reply.size(), 0) > 0) continue;
    close(socket);
    ++connections_;
  }

  /// Stops nginx, and gives what it served on each connection.
  std::vector<Requests> served() {
    stop();
    std::vector<Requests> served(connections_);
    std::ifstream log(folder_ + "/log");
    size_t connection = 0;
    int status = 0;
    for (std::string line; std::getline(log >> connection >> status >> std::ws, line);) {
      if (status == 200) served.at(connection - 1).push_back(unescaped(line));
    }
    return served;
  }

 private:
  static std::string unescaped(std::string line) {
    for (size_t at = 0; (at = line.find("\\x", at)) != line.npos; ++at) {
      line.replace(at, 4, 1, static_cast<char>(std::stoi(line.substr(at + 2, 2), nullptr, 16)));
    }
    return line;
  }

  sockaddr* address() { return reinterpret_cast<sockaddr*>(&address_); }

  void choose_port() {
    const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof address_;
    const bool chosen =
        bind(socket, address(), size) == 0 && getsockname(socket, address(), &size) == 0;
    close(socket);
    if (!chosen) throw std::runtime_error("no free port on loopback");
  }

  int connect() {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
      if (::connect(socket, address(), sizeof address_) == 0) return socket;
      close(socket);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    throw std::runtime_error("nginx does not listen");
  }

  // Without a master, nginx can miss a signal that comes just before it waits for events.
  void stop() {
    while (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) == 0) {
      kill(pid_, SIGTERM);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    pid_ = 0;
  }

  std::string folder_ = std::filesystem::temp_directory_path() / "headgate-nginx-XXXXXX";
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  pid_t pid_ = 0;
  size_t connections_ = 0;
};

Requests counted(std::string_view stream) {
  const FieldName key_name("x-key");
  Requests requests;
  std::vector<char> buffer(stream.size());
  for (RequestHead head; scan_request(stream, head) == Scan::complete;) {
    std::string request = '|' + std::string(head.method);
    request += '|' + std::string(normal_host(head, buffer));
    request += '|' + std::string(normal_path(head, buffer));
    request += "|=" + std::string(FieldValues(head, key_name).next().value_or("-"));
    requests.push_back(request);
    const auto body = checks::read_body(head.body, stream.substr(head.size));
    if (!body.done) break;
    stream.remove_prefix(head.size + body.size);
  }
  return requests;
}

/// nginx 1.22 keeps tabs around a value, which RFC 9110 §5.5 removes.
std::string with_key_trimmed(const std::string& request) {
  const size_t key = request.rfind("|=") + 2;
  return request.substr(0, key) + std::string(base::trim(std::string_view(request).substr(key)));
}

std::vector<Requests> serve(const std::vector<std::string>& streams) {
  Nginx nginx;
  for (const std::string& stream : streams) nginx.send(stream);
  return nginx.served();
}

std::vector<std::string> generate(uint32_t count, bool slightly_off) {
  std::vector<std::string> all;
  for (uint32_t seed = 0; seed < count; ++seed) {
    test::Streams streams(seed);
    std::string stream = streams.request();
    if (slightly_off) stream = streams.slightly_off(stream);
    for (size_t more = 1 + streams.below(2); more > 0; --more) stream += streams.request();
    all.push_back(stream);
  }
  return all;
}

TEST(AgainstNginx, ValidStreamsHoldTheSameRequests) {
  auto streams = generate(1000, false);
  streams.insert(streams.end(), {"GET /a/../b\r\n", "GET http://A.example \n",
                                 "GET http://a.example?x HTTP/1.0\n\n", "_- / HTTP/1.00\r\n\n"});
  const auto served = serve(streams);
  for (size_t i = 0; i < streams.size(); ++i) {
    ASSERT_FALSE(served[i].empty()) << base::printable(streams[i]);
    ASSERT_EQ(counted(streams[i]), served[i]) << base::printable(streams[i]);
  }
}

TEST(AgainstNginx, WhateverItServesOfADamagedStreamIsCountedAndReadAlike) {
  const auto streams = generate(6000, true);
  const auto served = serve(streams);
  size_t refused = 0;
  for (size_t i = 0; i < streams.size(); ++i) {
    const Requests ours = counted(streams[i]);
    ASSERT_GE(ours.size(), served[i].size()) << base::printable(streams[i]);
    for (size_t n = 0; n < served[i].size(); ++n) {
      ASSERT_EQ(ours[n], with_key_trimmed(served[i][n])) << base::printable(streams[i]);
    }
    refused += served[i].empty();
  }
  // The damage must fall on both sides of what nginx accepts.
  EXPECT_GT(refused, streams.size() / 5);
  EXPECT_LT(refused, streams.size() * 4 / 5);
}

}  // namespace
}  // namespace headgate::http
