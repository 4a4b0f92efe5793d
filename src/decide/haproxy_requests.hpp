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

  /// One that `is_logged` ends with its log line, and any other with its response. False if it has
  /// been ended at once.
  bool add(Broker& broker, uint64_t key, const policy::Ticket& ticket, bool is_logged,
           base::Now now);
  void on_response(Broker& broker, uint64_t key, uint16_t status, std::string_view fields,
                   base::Now now);
  /// `status` is HAProxy's own, if any. `gave_up`: HAProxy did not wait for the verdict, so the
  /// call may still be on its way.
  void on_logged(Broker& broker, uint64_t key, std::optional<uint16_t> status, bool gave_up,
                 base::Now now);
  void expire(Broker& broker, base::Now now);

  /// A running HAProxy keeps its log connection open. So when no connection is left, the requests
  /// that were to be logged have ended with their process.
  void on_connect();
  void on_disconnect(Broker& broker, base::Now now);

  [[nodiscard]] size_t open() const;

 private:
  struct Entry {
    uint64_t key;
    base::Instant expiry;
    std::optional<OpenRequest> request;  // None: its end came before its call.
    bool is_logged;
  };
  using Place = std::list<Entry>::iterator;

  std::optional<Place> find(uint64_t key);
  void insert(const Entry& entry);
  Place end(Broker& broker, Place place, base::Now now);

  const base::Hasher hasher_ = base::Hasher::with_random_secret();
  mutable std::mutex mutex_;
  std::list<Entry> by_age_;
  std::unordered_map<uint64_t, Place> by_key_;
  size_t open_ = 0;
  size_t connections_ = 0;
};

}  // namespace headgate::decide
