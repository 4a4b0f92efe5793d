#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "broker.hpp"
#include "open_request.hpp"

namespace headgate::decide {

/// HAProxy's open requests. All threads share them, because a request, its response and the log
/// line that tells of its end may each come on another connection.
class HaproxyRequests {
 public:
  static constexpr size_t max_requests = 1 << 20;
  /// A request whose end is never reported is ended after this time.
  static constexpr base::Duration lease = std::chrono::minutes(10);

  /// From the id that HAProxy gave the request.
  [[nodiscard]] uint64_t key_of(std::string_view id) const { return hasher_.text(id); }

  /// False if the request is not kept, so that its response is of no use.
  bool add(Broker& broker, uint64_t key, const policy::Ticket& ticket, EndReport end_report,
           base::Now now);
  void on_response(Broker& broker, uint64_t key, uint16_t status, std::string_view fields,
                   base::Now now);
  /// `status` is HAProxy's own, if any. `gave_up`: HAProxy did not wait for the verdict, so the
  /// call may still be on its way.
  void on_logged(Broker& broker, uint64_t key, std::optional<uint16_t> status, bool gave_up,
                 base::Now now);
  void expire(Broker& broker, base::Now now);

  /// HAProxy closes its log connection as soon as it begins to stop, as in a reload, and never
  /// sends the lines of the requests that are then open. So those admitted `since` then stop
  /// counting as in flight. Their responses are still charged.
  void on_log_closed(Broker& broker, base::Instant since, base::Now now);

  [[nodiscard]] size_t open() const;

 private:
  struct Entry {
    uint64_t key;
    base::Instant expiry;
    std::optional<OpenRequest> request;  // None: its end came before its call.
    EndReport end_report;
  };
  using Place = std::list<Entry>::iterator;

  std::optional<Place> find(uint64_t key);
  void insert(const Entry& entry);
  bool end(Broker& broker, Entry& entry, base::Now now);
  Place remove(Broker& broker, Place place, base::Now now);

  const base::Hasher hasher_ = base::Hasher::with_random_secret();
  mutable std::mutex mutex_;
  std::list<Entry> by_age_;
  std::unordered_map<uint64_t, Place> by_key_;
  size_t open_ = 0;
  // Until then, a call may come that HAProxy sent before it closed its log.
  base::Instant log_in_doubt_until_ = base::Instant::min();
};

}  // namespace headgate::decide
