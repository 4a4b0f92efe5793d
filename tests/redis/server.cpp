#include "server.hpp"

#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <stdexcept>
#include <thread>

#include "client.hpp"
#include "headgate/base/descriptor.hpp"

namespace headgate::redis::lab {
namespace {

constexpr auto patience = std::chrono::seconds(20);

/// From below the kernel's ephemeral range, so that no outgoing connection takes it while its
/// server is down.
uint16_t free_port() {
  std::random_device random;
  while (true) {
    const uint16_t port = 20000 + random() % 12000;
    const base::Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    if (bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
      return port;
    }
    if (errno != EADDRINUSE) throw std::runtime_error("cannot bind to the loopback address");
  }
}

}  // namespace

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

Server::Server(const std::string& directives, Role role) : directives_(directives), role_(role) {
  std::string directory = "/tmp/headgate-redis-XXXXXX";  // Short, for the socket's sake.
  if (mkdtemp(directory.data()) == nullptr) throw std::runtime_error("cannot make " + directory);
  directory_ = directory;
  for (int attempt = 0; attempt < 3; ++attempt) {  // Another process may take the port first.
    port_ = free_port();
    bus_port_ = free_port();
    if (launch()) return;
  }
  throw std::runtime_error("redis-server is missing or does not start; see " + directory);
}

Server::~Server() {
  kill();
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

void Server::start() {
  if (!launch()) throw std::runtime_error("redis-server does not start again");
}

bool Server::launch() {
  const std::string file = directory_ / "redis.conf";
  std::ofstream out(file);
  const bool tls = directives_.find("tls-cert-file") != std::string::npos;
  out << "bind 127.0.0.1\n"
      << (tls ? "port 0\ntls-port " : "port ") << port_ << "\ndir " << directory_
      << "\nlogfile log\n"
      << "unixsocket " << socket_path() << '\n';
  if (role_ != Role::sentinel) out << "save \"\"\nrepl-diskless-sync-delay 0\n";
  if (role_ == Role::cluster_node) out << "cluster-enabled yes\ncluster-port " << bus_port_ << '\n';
  out << directives_ << '\n';
  out.close();

  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execlp("redis-server", "redis-server", file.c_str(),
           role_ == Role::sentinel ? "--sentinel" : nullptr, nullptr);
    _exit(127);
  }
  const bool settled = eventually([this] {
    if (waitpid(pid_, nullptr, WNOHANG) == pid_) pid_ = 0;
    return pid_ == 0 || (*this)({"PING"}).kind != ServerReply::Kind::lost;
  });
  if (!settled) kill();
  return pid_ != 0;
}

void Server::kill() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

void Server::freeze() const {
  if (pid_ > 0 && ::kill(pid_, SIGSTOP) == 0) waitpid(pid_, nullptr, WUNTRACED);
}

void Server::thaw() const {
  if (pid_ > 0) ::kill(pid_, SIGCONT);
}

config::Redis Server::settings() const {
  return {.addresses = {{"127.0.0.1", port_}}, .timeout = patience};
}

ServerReply Server::operator()(Words words) const {
  return Client({.unix_socket = socket_path(), .timeout = patience})
      .call({std::move(words)}, base::never);
}

std::string Server::info(const std::string& field) const {
  const std::string text = (*this)({"INFO", "everything"}).text;
  const size_t name = text.find('\n' + field + ':');
  if (name == std::string::npos) return {};
  const size_t value = name + field.size() + 2;
  return text.substr(value, text.find('\r', value) - value);
}

Words Server::keys(const std::string& pattern) const {
  Words names;
  for (ServerReply& name : (*this)({"KEYS", pattern}).items) names.push_back(std::move(name.text));
  return names;
}

}  // namespace headgate::redis::lab
