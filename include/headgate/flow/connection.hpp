#pragma once

#include <cstdint>

#include "headgate/flow/record_pool.hpp"
#include "headgate/http/body.hpp"

namespace headgate::flow {

/// What the client's next bytes are.
enum class ClientProtocol : uint8_t { http, proxy_header, hello, opaque, udp };

/// How sure we are of where the client's requests begin.
enum class StreamPlace : uint8_t {
  known,      ///< Every byte since the handshake has been read.
  lost,       ///< Bytes went by unread.
  guessed,    ///< Since then, some have looked like the start of a request.
  recovered,  ///< And the server has answered it.
};

/// Whether the client's address is really the sender's.
enum class SourceProof : uint8_t {
  proven,     ///< Each end has acknowledged the other.
  believed,   ///< The server's segments take another way, so there is no telling.
  unchecked,  ///< Nothing is charged or sent to it yet.
};

enum class Responses : uint8_t {
  followed,
  lost,              ///< They cross, but we do not know where one begins.
  unseen,            ///< They take another way, as with direct server return.
  unseen_pipelined,  ///< And the client has sent requests without waiting for them.
};

/// How the engine ends a connection.
enum class RefusalState : uint8_t {
  none,
  // The client's bytes stop here, while the responses to its earlier requests run out.
  will_reply,
  will_drop,
  will_reset,
  aborting,  ///< Both ends are reset as soon as the frame in hand is dealt with.
  // The backend has been reset.
  replied,
  dropped,
  reset,
};

/// The copies of the client's unacknowledged bytes, against which a retransmission is checked.
enum class Copies : uint8_t { kept, awaiting_room, lost };

/// Which of the table's lists a connection is on, for eviction.
enum class Retention : uint8_t {
  half_open,
  closed,
  unproven,  ///< Its source is not proven.
  dormant,   ///< Silent for long, but kept while there is room.
  established,
  pinned,  ///< It could not go on if it were forgotten.
};
constexpr size_t retentions = 6;

/// A kind of record that only some connections have. See Attached.
enum Attachment : uint8_t {
  endpoints = 1,
  open_ticket = 2,
  unfinished_head = 4,
  pick_up = 8,
  probe = 16,
  pending_responses = 32,
  edits = 64,
  held_frames = 128,
};

/// One cache line. The client's stream is numbered as the client numbers it, and the server's as
/// the server does, whatever is spliced between them.
class alignas(64) Connection {
 public:
  static constexpr unsigned max_head_depth = 8;
  static constexpr unsigned max_awaited = 255;

  uint64_t id;  ///< The keyed hash of its addresses, ports and tags. Zero in a free entry.
  http::Body request_body;
  http::Body response_body;

  uint32_t client_read;   ///< The first byte not yet read and let through.
  uint32_t client_acked;  ///< How far the server has acknowledged.
  union {
    uint32_t server_read;  ///< How far its responses have been followed.
    uint32_t since_ms;     ///< In a refusal: since when it has been silent, or reset.
  };
  uint32_t server_sent;  ///< Past its last byte; by the client's word while it is unseen.
  uint32_t server_timestamp;
  uint32_t seen_at_ms;
  uint32_t offset;  ///< Added to the server's numbers. Zero if the streams may not be changed.
  Index copied;     ///< Client bytes that were read and may yet be retransmitted.

  uint8_t awaited;       ///< Requests let through whose responses have not ended.
  uint8_t awaited_head;  ///< Bit n: the n-th of them is a HEAD.
  uint8_t mss_eighths;
  uint8_t client_scale : 4;
  uint8_t server_scale : 4;
  uint8_t attached;

  bool client_fin : 1;
  bool server_fin : 1;
  bool server_spoke : 1;  ///< It has sent data; in a refusal, since the client's last segment.
  bool counted_unread : 1;
  bool restored : 1;  ///< From another process, and no segment has yet shown what passed since.

  [[nodiscard]] Retention retention() const { return retention_; }
  [[nodiscard]] ClientProtocol protocol() const { return protocol_; }
  [[nodiscard]] StreamPlace place() const { return place_; }
  [[nodiscard]] SourceProof source() const { return source_; }
  [[nodiscard]] Responses responses() const { return responses_; }
  [[nodiscard]] RefusalState refusal() const { return refusal_; }
  [[nodiscard]] Copies copies() const { return copies_; }

  /// Responses to unjudged requests may be among the rest, so none can be matched with its request.
  [[nodiscard]] bool is_out_of_step() const { return out_of_step_; }

  [[nodiscard]] bool has(Attachment kind) const { return (attached & kind) != 0; }
  [[nodiscard]] bool has_only(unsigned kinds) const { return (attached & ~kinds) == 0; }
  /// Both directions have been read as HTTP from the start, and still are.
  [[nodiscard]] bool is_ordinary() const {
    return protocol_ == ClientProtocol::http && place_ == StreamPlace::known &&
           source_ == SourceProof::proven && responses_ == Responses::followed &&
           refusal_ == RefusalState::none && copies_ == Copies::kept;
  }
  [[nodiscard]] bool is_read() const {
    return protocol_ != ClientProtocol::opaque && protocol_ != ClientProtocol::udp;
  }
  [[nodiscard]] bool server_seen() const {
    return responses_ == Responses::followed || responses_ == Responses::lost;
  }
  [[nodiscard]] bool follows_responses() const {
    return responses_ == Responses::followed && !server_fin;
  }
  [[nodiscard]] bool is_refusing() const {
    return refusal_ == RefusalState::will_reply || refusal_ == RefusalState::will_drop ||
           refusal_ == RefusalState::will_reset;
  }
  [[nodiscard]] bool backend_gone() const {
    return refusal_ != RefusalState::none && !is_refusing();
  }

  // Every change of state.
  void open(ClientProtocol protocol, StreamPlace place) {
    protocol_ = protocol;
    place_ = place;
    source_ = SourceProof::unchecked;
    responses_ = Responses::unseen;
  }
  void read_as(ClientProtocol protocol) {
    protocol_ = protocol;
    if (is_read()) return;
    request_body = {};
    lose_responses();
  }

  void lose_place() {
    place_ = StreamPlace::lost;
    request_body = {};
  }
  void guess_place() { place_ = StreamPlace::guessed; }
  void confirm_place() {
    place_ = place_ == StreamPlace::guessed ? StreamPlace::recovered : place_;
  }

  void prove_source() { source_ = SourceProof::proven; }
  void believe_source() { source_ = SourceProof::believed; }

  void meet_server() { responses_ = Responses::lost; }
  /// The server's next byte begins a response.
  void follow_responses() {
    responses_ = Responses::followed;
    server_read = server_sent;
    response_body = {};
  }
  void lose_responses() {
    if (server_seen()) responses_ = Responses::lost;
    awaited = awaited_head = 0;
  }
  void fall_out_of_step() { out_of_step_ = true; }
  void note_pipelining() { responses_ = server_seen() ? responses_ : Responses::unseen_pipelined; }

  void refuse(RefusalState how) { refusal_ = how; }
  void set_copies(Copies copies) { copies_ = copies; }

 private:
  friend class ConnectionTable;

  Retention retention_ : 3;
  ClientProtocol protocol_ : 3;
  RefusalState refusal_ : 3;
  StreamPlace place_ : 2;
  SourceProof source_ : 2;
  Responses responses_ : 2;
  Copies copies_ : 2;
  bool out_of_step_ : 1;
};
static_assert(sizeof(Connection) == 64);

}  // namespace headgate::flow
