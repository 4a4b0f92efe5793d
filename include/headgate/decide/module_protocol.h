// What Headgate and its nginx module say to each other. Both sides compile this file, and
// docs/terminator-protocols.md describes the exchange. Numbers are in network byte order.
#pragma once

#include <stdint.h>

/// Each side starts with these eight bytes and its version. Headgate closes the connection after
/// its own greeting if the versions differ.
#define HEADGATE_MODULE_MAGIC "HEADGATE"

enum {
  headgate_module_version = 1,
  headgate_module_max_head = 256 << 10,   ///< In an `ask` or a `response`.
  headgate_module_max_answer = 16 << 10,  ///< The payload of any frame from Headgate.
};

struct headgate_greeting {
  char magic[8];
  uint32_t version;
};

enum headgate_frame_type {
  // From nginx.
  headgate_frame_ask = 1,  ///< The client's address in 16 bytes, then an HTTP/1.1 request head.
  headgate_frame_response = 2,  ///< The response's header lines.
  headgate_frame_end = 3,       ///< The request is over, or nginx has stopped waiting.
  // From Headgate, each with a headgate_answer.
  headgate_frame_allow = 4,
  headgate_frame_refuse = 5,
  headgate_frame_pending = 6,  ///< The verdict follows once Redis has answered.
};

enum headgate_frame_flag {
  headgate_flag_report = 1,  ///< With `allow`: Headgate needs the `response` and the `end`.
  headgate_flag_drop = 2,    ///< With `refuse`: close the connection if it is the client's own.
  headgate_flag_reset = 4,   ///< The same, with a TCP reset.
};

struct headgate_frame {
  uint32_t size;  ///< Of the payload that follows.
  uint8_t type;
  uint8_t flags;
  uint16_t number;  ///< The server's port in `ask`; the status in `response` and `refuse`.
  uint64_t id;      ///< Chosen by nginx for each request, and never used twice on a connection.
};

/// Followed by the rule's name, the header lines, and a refusal's body.
struct headgate_answer {
  uint32_t wait_ms;  ///< With `allow`, the delay. With `pending`, how long the verdict may take.
  uint16_t rule_size;
  uint16_t fields_size;
};
