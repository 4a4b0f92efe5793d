#include "session.hpp"

#include "http_session.hpp"
#include "module_session.hpp"
#include "spoe_session.hpp"

namespace headgate::decide {
namespace {

/// So that a connection does not keep the memory of its largest burst.
void shrink_if_empty(std::string& buffer) {
  constexpr size_t kept_bytes = 64 << 10;
  if (buffer.empty() && buffer.capacity() > kept_bytes) buffer.shrink_to_fit();
}

}  // namespace

std::unique_ptr<Session> Session::open(Protocol protocol, Broker& broker, HaproxyRequests& haproxy,
                                       base::Now now) {
  if (protocol == Protocol::http) return std::make_unique<HttpSession>(broker, now);
  if (protocol == Protocol::module) return std::make_unique<ModuleSession>(broker, now);
  return std::make_unique<SpoeSession>(broker, haproxy, now);
}

void Session::receive(std::string_view bytes, base::Now now) {
  if (is_finished_) return;
  if (input_.empty()) {
    last_progress_ = now.mono;
    input_.assign(bytes.substr(read(bytes, now)));
    return;
  }
  const size_t used = read(input_.append(bytes), now);
  if (used != 0 || bytes.empty()) last_progress_ = now.mono;
  input_.erase(0, used);
  shrink_if_empty(input_);
}

void Session::sent(size_t bytes, base::Now now) {
  output_.erase(0, bytes);
  shrink_if_empty(output_);
  last_progress_ = now.mono;
}

bool Session::wants_input() const {
  return output_.size() < max_backlog_bytes && !(is_paused() && input_.size() >= max_backlog_bytes);
}

bool Session::times_out(base::Instant now) {
  const base::Duration quiet = now - last_progress_;
  if (is_finished_) return quiet >= patience;
  if (output_.empty() && is_paused()) return false;
  if (output_.empty() && input_.empty()) return quiet >= max_idle && !may_idle();
  if (quiet >= patience) broker_.count(Event::too_slow);
  return quiet >= patience;
}

void Session::close(base::Now now) {
  broker_.abandon_all(*this);
  on_close(now);
}

}  // namespace headgate::decide
