// One nginx worker's pipelined connection to Headgate. Nothing here blocks, and no callback runs
// inside a function of this header: every outcome comes from an event.
#pragma once

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_event.h>

#include "headgate/decide/module_protocol.h"

typedef struct headgate_link headgate_link;
typedef struct headgate_call headgate_call;

/// Its strings last until the callback returns.
typedef struct {
  ngx_uint_t type;
  ngx_uint_t flags;
  ngx_uint_t status;
  ngx_msec_t delay;
  ngx_str_t rule;
  ngx_str_t fields;
  ngx_str_t body;
} headgate_verdict;

/// One request's question. The caller zeroes it and sets the first three members.
struct headgate_call {
  void (*done)(headgate_call* call, const headgate_verdict* verdict);  ///< NULL: no answer came.
  ngx_msec_t timeout;
  ngx_log_t* log;

  headgate_link* link;
  ngx_uint_t connection;  // Which of the link's connections it was asked on.
  ngx_rbtree_key_t id;
  ngx_rbtree_node_t node;
  ngx_queue_t unsent;
  ngx_event_t timer;
  unsigned is_waiting : 1;
  unsigned is_unsent : 1;
  unsigned is_overdue : 1;
  unsigned is_open : 1;  // Headgate keeps something for it, until it hears of the end.
};

/// At configuration time. It connects when it is first used.
headgate_link* headgate_link_create(ngx_pool_t* pool, const ngx_addr_t* address);
const ngx_str_t* headgate_link_name(const headgate_link* link);
void headgate_link_shut_down(headgate_link* link);

/// Queues an `ask`, and returns the place for its payload. NULL if Headgate cannot be asked.
u_char* headgate_link_ask(headgate_link* link, headgate_call* call, in_port_t port, size_t size);
/// The same for a `response`. NULL if Headgate does not need it.
u_char* headgate_link_respond(headgate_call* call, ngx_uint_t status, size_t size);
/// Must come before the call's memory is freed. The callback does not run afterwards.
void headgate_link_end(headgate_call* call);
