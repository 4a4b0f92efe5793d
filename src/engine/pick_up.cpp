#include "pick_up.hpp"

namespace headgate::engine {

bool PickUp::may_guess(const Connection& c) const {
  const Record* record = records_.find(c);
  if (record == nullptr || record->is_stopped) return record == nullptr;
  return record->guess == Guess::at_segment ||
         (record->guess == Guess::at_boundary && record->watch.at_boundary());
}

void PickUp::on_wrong_guess(Connection& c, std::string_view passed) {
  if (!screens(c)) return;
  while (const size_t size = let_pass(c, passed)) passed.remove_prefix(size);
  records_[c].is_stopped |= !passed.empty();
}

size_t PickUp::let_pass(Connection& c, std::string_view bytes) {
  Record& record = records_.attach(c);
  // Until the server answers, these may be an upload, in which no text should be charged.
  if (c.place() == StreamPlace::lost && record.guess != Guess::never)
    record.guess = Guess::at_boundary;
  return record.is_stopped ? 0 : record.watch.read(bytes);
}

bool PickUp::awaits_in_vain(Connection& c) {
  constexpr auto patience = std::chrono::seconds(5);
  if (c.place() == StreamPlace::known || !c.follows_responses()) return false;
  base::Instant& until = records_.attach(c).waits_until;
  until = std::min(until, env_.now.mono + patience);
  return until <= env_.now.mono;
}

void PickUp::on_server_data(const Connection& c) {
  Record& record = records_[c];
  record.waits_until = base::never;
  if (record.guess != Guess::never) record.guess = Guess::at_segment;
}

void PickUp::on_bytes_missed(const Connection& c) {
  if (Record& record = records_[c]; record.guess != Guess::never) record = {};
}

void PickUp::load(Connection& c, SnapshotReader& in, uint32_t version) {
  Record& record = records_.attach(c);
  if (version > 1) {
    (record = in.take<Record>()).waits_until = base::never;
  } else if (static_cast<Guess>(in.take_text(16)[11]) == Guess::never) {  // It had no watch.
    record.guess = Guess::never;
  }
}

}  // namespace headgate::engine
