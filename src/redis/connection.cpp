#include "connection.hpp"

#include <hiredis.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>
#include <system_error>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::redis {
namespace {

constexpr base::Duration lookup_poll_interval = std::chrono::milliseconds(1);
constexpr size_t max_error_bytes = 200;

std::string errno_text(int number) { return std::generic_category().message(number); }

void encode(const Words& words, std::string& out) {
  std::vector<const char*> starts;
  std::vector<size_t> sizes;
  starts.reserve(words.size());
  sizes.reserve(words.size());
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* bytes = nullptr;
  const auto size =
      redisFormatCommandArgv(&bytes, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, decltype(&redisFreeCommand)> owner(bytes, redisFreeCommand);
  out.append(bytes, size);
}

ServerReply convert(const redisReply& raw) {
  ServerReply reply;
  switch (raw.type) {
    case REDIS_REPLY_INTEGER: return {.kind = ServerReply::Kind::integer, .integer = raw.integer};
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS: return {.kind = ServerReply::Kind::text, .text{raw.str, raw.len}};
    case REDIS_REPLY_ERROR:
      reply.kind = ServerReply::Kind::error;
      reply.text = base::printable({raw.str, std::min<size_t>(raw.len, max_error_bytes)});
      // An unknown command is echoed with its arguments, which for AUTH are secret.
      reply.text.resize(std::min(reply.text.size(), reply.text.find(", with args")));
      return reply;
    case REDIS_REPLY_ARRAY:
      reply.kind = ServerReply::Kind::array;
      for (size_t i = 0; i < raw.elements; ++i) reply.items.push_back(convert(*raw.element[i]));
      return reply;
    default: return reply;
  }
}

}  // namespace

void ServerConnection::FreeReader::operator()(redisReader* reader) const {
  redisReaderFree(reader);
}

ServerConnection::ServerConnection(config::Endpoint endpoint, std::vector<Words> greeting,
                                   base::Duration timeout, ConnectionGroup& group)
    : endpoint_(std::move(endpoint)),
      name_(base::printable(describe(endpoint_))),
      greeting_(std::move(greeting)),
      timeout_(timeout),
      group_(group) {}

void ServerConnection::send(const Words& words, OnReply on_reply) {
  encode(words, unsent_);
  pending_.push_back({std::move(on_reply), std::chrono::steady_clock::now()});
}

void ServerConnection::close(const std::string& reason) {
  for (Pending& pending : pending_) {
    group_.completions.emplace_back(std::move(pending.on_reply), ServerReply::lost(reason));
  }
  pending_.clear();
  unsent_.clear();
  output_.clear();
  tls_.reset();
  socket_ = {};
  enter(State::closed);
}

void ServerConnection::flush() {
  if (state_ == State::closed && !idle()) {
    if (!lookup_.valid()) lookup_ = resolve(endpoint_);
    enter(State::resolving);
  }
  if (state_ == State::resolving) take_addresses();
  if (state_ == State::open) queue_output(unsent_);
  write_some();
}

pollfd ServerConnection::interest() const {
  const bool writing = state_ == State::connecting || !output_.empty();
  return {.fd = socket_.get(), .events = static_cast<short>(POLLIN | (writing ? POLLOUT : 0))};
}

base::Instant ServerConnection::next_deadline(base::Instant now) const {
  return state_ == State::resolving ? now + lookup_poll_interval : expiry();
}

void ServerConnection::advance(short events, base::Instant now) {
  if (state_ == State::connecting) {
    if (events != 0) {
      finish_connecting();
    } else if (now >= expiry()) {
      connect_next("connecting timed out");
    }
    return;
  }
  if (socket_ && (events & ~POLLOUT) != 0) read_some();
  if (state_ == State::resolving) take_addresses();
  if (now < expiry()) return;
  if (state_ == State::resolving) {
    close("the name was not resolved in time");
  } else {
    close(state_ == State::handshake ? "TLS: no answer to the handshake" : "no answer in time");
  }
}

void ServerConnection::enter(State state) {
  if ((state_ == State::open) != (state == State::open)) ++changes_;
  state_ = state;
  entered_at_ = std::chrono::steady_clock::now();
}

base::Instant ServerConnection::expiry() const {
  if (state_ == State::closed) return base::never;
  if (state_ != State::open) return entered_at_ + timeout_;
  return idle() ? base::never : std::max(entered_at_, pending_.front().queued_at) + timeout_;
}

void ServerConnection::take_addresses() {
  if (lookup_.wait_for(base::Duration{}) != std::future_status::ready) return;
  Resolved resolved = lookup_.get();
  untried_.assign(resolved.addresses.rbegin(), resolved.addresses.rend());
  connect_next(std::move(resolved.error));
}

void ServerConnection::connect_next(std::string last_error) {
  while (!untried_.empty()) {
    const SocketAddress address = untried_.back();
    untried_.pop_back();
    socket_ = base::Descriptor(
        ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const auto* target = reinterpret_cast<const sockaddr*>(&address.storage);
    if (socket_ && (::connect(socket_.get(), target, address.size) == 0 || errno == EINPROGRESS)) {
      enter(State::connecting);
      return;
    }
    last_error = errno_text(errno);
  }
  close(last_error);
}

void ServerConnection::finish_connecting() {
  int error = 0;
  socklen_t size = sizeof error;
  if (getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size) != 0) error = errno;
  if (error != 0) {
    connect_next(errno_text(error));
    return;
  }
  const int on = 1;
  if (endpoint_.port != 0) setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  reader_.reset(redisReaderCreate());
  if (!reader_) throw std::bad_alloc();
  if (!group_.tls) {
    greet();
    return;
  }
  try {
    tls_.emplace(group_.tls->start_session(endpoint_.host));
  } catch (const base::Failure& failure) {
    close(failure.what());
    return;
  }
  std::string nothing_yet;
  tls_->decrypt({}, nothing_yet);  // Starts the handshake.
  tls_->take_output(output_);
  enter(State::handshake);
}

void ServerConnection::greet() {
  std::string commands;
  for (const Words& words : greeting_) encode(words, commands);
  queue_output(commands);
  greetings_unanswered_ = greeting_.size();
  enter(greeting_.empty() ? State::open : State::greeting);
}

void ServerConnection::queue_output(std::string& plain) {
  if (plain.empty()) return;
  if (tls_) {
    tls_->encrypt(plain);
    tls_->take_output(output_);
  } else {
    output_ += plain;
  }
  plain.clear();
}

void ServerConnection::write_some() {
  if (output_.empty()) return;
  const ssize_t written = ::send(socket_.get(), output_.data(), output_.size(), MSG_NOSIGNAL);
  if (written >= 0) {
    output_.erase(0, written);
  } else if (const int error = errno; error != EAGAIN && error != EINTR) {
    if (tls_) read_some();  // The server's alert says why it hung up.
    if (socket_) close(errno_text(error));
  }
}

void ServerConnection::read_some() {
  std::array<char, 64 << 10> buffer;
  const ssize_t size = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
  if (size <= 0) {
    if (size == 0) {
      close("the server closed the connection");
    } else if (errno != EAGAIN && errno != EINTR) {
      close(errno_text(errno));
    }
    return;
  }
  const std::string_view received(buffer.data(), size);
  if (!tls_) {
    parse(received);
    return;
  }
  std::string plain;
  const auto failure = tls_->decrypt(received, plain);
  tls_->take_output(output_);
  if (state_ == State::handshake && !failure && tls_->established()) greet();
  parse(plain);
  if (failure && socket_) close(*failure);
}

void ServerConnection::parse(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());  // A failure shows in the next call.
  while (socket_) {
    void* raw = nullptr;
    if (redisReaderGetReply(reader_.get(), &raw) != REDIS_OK) {
      close("the answer is not Redis's protocol");
      return;
    }
    if (raw == nullptr) return;
    const std::unique_ptr<void, decltype(&freeReplyObject)> owner(raw, freeReplyObject);
    deliver(convert(*static_cast<redisReply*>(raw)));
  }
}

void ServerConnection::deliver(ServerReply reply) {
  if (state_ == State::greeting) {
    if (reply.failed()) {
      close(reply.text);
    } else if (--greetings_unanswered_ == 0) {
      enter(State::open);
    }
  } else if (idle()) {
    close("an answer to no command");
  } else {
    group_.completions.emplace_back(std::move(pending_.front().on_reply), std::move(reply));
    pending_.pop_front();
  }
}

}  // namespace headgate::redis
