#include "headgate/base/doorbell.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

#include "headgate/base/error.hpp"

namespace headgate::base {

Doorbell::Doorbell() : event_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!event_) throw Failure("cannot make an eventfd: " + std::generic_category().message(errno));
}

// Both sides exchange, so either the sleeper sees the work or the ringer sees that it is armed.
void Doorbell::arm() {
  // Disarmed while it is emptied, so that no new ring is emptied with the old ones.
  if (!armed_.exchange(false) && was_armed_) ++unread_;
  if (eventfd_t rings = 0; unread_ > 0 && eventfd_read(event_.get(), &rings) == 0) unread_ -= rings;
  was_armed_ = true;
  armed_.exchange(true);
}

void Doorbell::ring() {
  if (armed_.exchange(false)) eventfd_write(event_.get(), 1);
}

}  // namespace headgate::base
