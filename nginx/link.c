#include "link.h"

#include <endian.h>
#include <netinet/tcp.h>
#include <ngx_event_connect.h>

enum {
  input_capacity = 4 * headgate_module_max_answer,
  first_output_capacity = 64 << 10,
  max_unsent_bytes = 32 << 20,
  /// After so long without a byte that is due, requests no longer wait for their time-outs.
  max_silence_ms = 1000,
};

struct headgate_link {
  ngx_addr_t address;
  ngx_connection_t* socket;
  ngx_uint_t connection;  // Counts the connections that have ended.
  ngx_rbtree_key_t last_id;
  ngx_rbtree_t waiting;
  ngx_rbtree_node_t sentinel;
  ngx_queue_t unsent;  // Calls whose time-outs have not started.
  ngx_event_t flush;
  ngx_log_t quiet_log;
  ngx_msec_t connected_at;
  ngx_msec_t silent_since;

  u_char* output;
  size_t output_capacity;
  size_t output_size;
  size_t output_sent;
  size_t input_size;
  u_char input[input_capacity];

  unsigned is_established : 1;
  unsigned is_greeted : 1;
  unsigned is_owed_bytes : 1;  // Nothing has been heard since a call was sent at `silent_since`.
  unsigned is_down : 1;        // The outage has been logged.
  unsigned is_stalled : 1;     // Calls fail at once, until a new connection is greeted.
};

static headgate_call* call_of_node(ngx_rbtree_node_t* node) {
  return (headgate_call*)((u_char*)node - offsetof(headgate_call, node));
}

static headgate_call* find_call(headgate_link* link, ngx_rbtree_key_t id) {
  ngx_rbtree_node_t* node = link->waiting.root;
  while (node != &link->sentinel && node->key != id)
    node = id < node->key ? node->left : node->right;
  return node == &link->sentinel ? NULL : call_of_node(node);
}

static void stop_waiting(headgate_call* call) {
  if (call->is_waiting) ngx_rbtree_delete(&call->link->waiting, &call->node);
  if (call->is_unsent) {
    ngx_queue_remove(&call->unsent);
  }
  if (call->timer.timer_set) ngx_del_timer(&call->timer);
  if (call->timer.posted) {
    ngx_delete_posted_event((&call->timer));
  }
  call->is_waiting = call->is_unsent = call->is_overdue = 0;
}

static void close_socket(headgate_link* link) {
  if (link->socket != NULL) ngx_close_connection(link->socket);
  link->socket = NULL;
  link->connection++;
  link->input_size = link->output_size = link->output_sent = 0;
  link->is_established = link->is_greeted = link->is_owed_bytes = 0;
}

/// Logs once for each outage, and fails the calls that wait.
static void lose(headgate_link* link, ngx_err_t error, const char* cause) {
  if (!link->is_down) {
    ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, error,
                  "headgate: %V %s; requests follow headgate_on_failure", &link->address.name,
                  cause);
  }
  link->is_down = 1;
  close_socket(link);
  while (link->waiting.root != &link->sentinel) {
    headgate_call* call = call_of_node(link->waiting.root);
    stop_waiting(call);
    ngx_post_event((&call->timer), &ngx_posted_events);
  }
}

static u_char* reserve(headgate_link* link, size_t size) {
  if (link->output_capacity - link->output_size < size) {
    const size_t unsent = link->output_size - link->output_sent;
    const size_t capacity = ngx_max(2 * (unsent + size), (size_t)first_output_capacity);
    u_char* output = ngx_alloc(capacity, ngx_cycle->log);
    if (output == NULL) {
      lose(link, NGX_ENOMEM, "cannot be written to");
      return NULL;
    }
    if (unsent != 0) ngx_memcpy(output, link->output + link->output_sent, unsent);
    ngx_free(link->output);
    link->output = output;
    link->output_capacity = capacity;
    link->output_size = unsent;
    link->output_sent = 0;
  }
  // All that one turn of the event loop queues leaves in one write.
  ngx_post_event((&link->flush), &ngx_posted_events);
  link->output_size += size;
  return link->output + link->output_size - size;
}

static u_char* add_frame(headgate_call* call, uint8_t type, uint16_t number, size_t size) {
  const struct headgate_frame frame = {
      .size = htobe32(size), .type = type, .number = htobe16(number), .id = htobe64(call->id)};
  u_char* place = reserve(call->link, sizeof frame + size);
  return place == NULL ? NULL : ngx_cpymem(place, &frame, sizeof frame);
}

/// A time-out runs from the write, so that a busy worker's own slowness is not held against
/// Headgate.
static void start_timeouts(headgate_link* link) {
  if (ngx_queue_empty(&link->unsent)) return;
  ngx_time_update();
  if (!link->is_owed_bytes) link->silent_since = ngx_current_msec;
  link->is_owed_bytes = 1;
  while (!ngx_queue_empty(&link->unsent)) {
    ngx_queue_t* first = ngx_queue_head(&link->unsent);
    headgate_call* call = ngx_queue_data(first, headgate_call, unsent);
    ngx_queue_remove(first);
    call->is_unsent = 0;
    ngx_add_timer(&call->timer, call->timeout);
  }
}

static void send_output(headgate_link* link) {
  ngx_connection_t* socket = link->socket;
  if (socket == NULL) return;
  start_timeouts(link);
  if (link->output_sent < link->output_size) {
    const ssize_t sent = send(socket->fd, link->output + link->output_sent,
                              link->output_size - link->output_sent, MSG_NOSIGNAL);
    if (sent < 0 && ngx_socket_errno != NGX_EAGAIN) {
      lose(link, ngx_socket_errno, "cannot be written to");
      return;
    }
    if (sent > 0) {
      link->output_sent += sent;
      link->is_established = 1;
    }
  }
  if (link->output_sent < link->output_size) {
    socket->write->ready = 0;
    if (ngx_handle_write_event(socket->write, 0) != NGX_OK) lose(link, 0, "cannot be polled");
    return;
  }
  link->output_sent = link->output_size = 0;
  // Or each read by Headgate would wake this worker to say that there is room.
  if (socket->write->active) ngx_del_event(socket->write, NGX_WRITE_EVENT, 0);
}

static void on_flush(ngx_event_t* event) { send_output(event->data); }

static void on_writable(ngx_event_t* event) { send_output(((ngx_connection_t*)event->data)->data); }

static ngx_int_t take_greeting(headgate_link* link, const u_char* bytes) {
  struct headgate_greeting greeting;
  ngx_memcpy(&greeting, bytes, sizeof greeting);
  if (ngx_memcmp(greeting.magic, HEADGATE_MODULE_MAGIC, sizeof greeting.magic) != 0) {
    lose(link, 0, "is not a decide.module address");
    return NGX_ERROR;
  }
  if (be32toh(greeting.version) != headgate_module_version) {
    lose(link, 0, "speaks another version of the protocol, so install that release's module");
    return NGX_ERROR;
  }
  if (link->is_down) {
    ngx_log_error(NGX_LOG_NOTICE, ngx_cycle->log, 0, "headgate: %V answers again",
                  &link->address.name);
  }
  link->is_greeted = 1;
  link->is_down = link->is_stalled = 0;
  return NGX_OK;
}

static ngx_int_t take_answer(headgate_link* link, const struct headgate_frame* frame,
                             u_char* payload) {
  struct headgate_answer answer;
  ngx_memcpy(&answer, payload, sizeof answer);
  headgate_verdict verdict = {.type = frame->type,
                              .flags = frame->flags,
                              .status = be16toh(frame->number),
                              .delay = be32toh(answer.wait_ms),
                              .rule = {be16toh(answer.rule_size), payload + sizeof answer},
                              .fields.len = be16toh(answer.fields_size)};
  const size_t size = be32toh(frame->size) - sizeof answer;
  if (verdict.type < headgate_frame_allow || verdict.type > headgate_frame_pending ||
      verdict.rule.len + verdict.fields.len > size) {
    lose(link, 0, "sent a malformed answer");
    return NGX_ERROR;
  }
  verdict.fields.data = verdict.rule.data + verdict.rule.len;
  verdict.body.data = verdict.fields.data + verdict.fields.len;
  verdict.body.len = size - verdict.rule.len - verdict.fields.len;

  headgate_call* call = find_call(link, be64toh(frame->id));
  if (call == NULL) return NGX_OK;  // It timed out, or its client left.
  stop_waiting(call);
  if (verdict.type == headgate_frame_pending) {
    call->node.key = call->id;  // Deleting a node clears its key.
    call->is_waiting = 1;
    ngx_rbtree_insert(&link->waiting, &call->node);
    ngx_add_timer(&call->timer, verdict.delay + call->timeout);
    return NGX_OK;
  }
  const ngx_uint_t connection = link->connection;
  call->is_open = (verdict.flags & headgate_flag_report) != 0;
  call->done(call, &verdict);
  return link->connection == connection ? NGX_OK : NGX_ERROR;
}

/// NGX_ERROR if the connection has ended meanwhile.
static ngx_int_t take_input(headgate_link* link) {
  size_t at = 0;
  if (!link->is_greeted) {
    if (link->input_size < sizeof(struct headgate_greeting)) return NGX_OK;
    if (take_greeting(link, link->input) != NGX_OK) return NGX_ERROR;
    at = sizeof(struct headgate_greeting);
  }
  struct headgate_frame frame;
  while (link->input_size - at >= sizeof frame) {
    ngx_memcpy(&frame, link->input + at, sizeof frame);
    const size_t size = be32toh(frame.size);
    if (size < sizeof(struct headgate_answer) || size > headgate_module_max_answer) {
      lose(link, 0, "sent a malformed answer");
      return NGX_ERROR;
    }
    if (link->input_size - at - sizeof frame < size) break;
    if (take_answer(link, &frame, link->input + at + sizeof frame) != NGX_OK) return NGX_ERROR;
    at += sizeof frame + size;
  }
  link->input_size -= at;
  ngx_memmove(link->input, link->input + at, link->input_size);
  return NGX_OK;
}

static void on_readable(ngx_event_t* event) {
  ngx_connection_t* socket = event->data;
  headgate_link* link = socket->data;
  for (;;) {
    const size_t room = input_capacity - link->input_size;
    const ssize_t size = recv(socket->fd, link->input + link->input_size, room, 0);
    if (size < 0 && ngx_socket_errno == NGX_EAGAIN) return;
    if (size <= 0) {
      lose(link, size < 0 ? ngx_socket_errno : 0, "closed the connection");
      return;
    }
    link->input_size += size;
    link->is_owed_bytes = 0;
    if (take_input(link) != NGX_OK) return;
    if ((size_t)size < room && !event->pending_eof) return;
  }
}

static ngx_int_t open_socket(headgate_link* link) {
  ngx_peer_connection_t peer = {.sockaddr = link->address.sockaddr,
                                .socklen = link->address.socklen,
                                .name = &link->address.name,
                                .get = ngx_event_get_peer,
                                .log = link->is_down ? &link->quiet_log : ngx_cycle->log,
                                .log_error = NGX_ERROR_ERR,
                                .so_keepalive = link->address.sockaddr->sa_family != AF_UNIX};
  link->flush.log = ngx_cycle->log;
  link->connected_at = ngx_current_msec;
  const ngx_int_t result = ngx_event_connect_peer(&peer);
  if (result != NGX_OK && result != NGX_AGAIN) {
    lose(link, 0, "cannot be reached");
    return NGX_ERROR;
  }
  link->socket = peer.connection;
  link->socket->data = link;
  link->socket->read->handler = on_readable;
  link->socket->write->handler = on_writable;
  if (link->address.sockaddr->sa_family != AF_UNIX) ngx_tcp_nodelay(link->socket);

  struct headgate_greeting greeting = {.version = htobe32(headgate_module_version)};
  ngx_memcpy(greeting.magic, HEADGATE_MODULE_MAGIC, sizeof greeting.magic);
  u_char* place = reserve(link, sizeof greeting);
  if (place == NULL) return NGX_ERROR;
  ngx_memcpy(place, &greeting, sizeof greeting);
  return NGX_OK;
}

/// Runs when the time-out comes, and when the connection was lost.
static void on_no_answer(ngx_event_t* event) {
  headgate_call* call = event->data;
  headgate_link* link = call->link;
  if (call->is_waiting && !call->is_overdue) {
    // The answer may be there unread, if this worker was the slow one.
    call->is_overdue = 1;
    ngx_post_event(link->socket->read, &ngx_posted_events);
    ngx_post_event(event, &ngx_posted_events);
    return;
  }
  if (call->is_waiting) {
    ngx_log_error(NGX_LOG_WARN, call->log, 0, "headgate: %V did not answer in time",
                  &link->address.name);
  }
  headgate_link_end(call);
  if (link->is_owed_bytes && ngx_current_msec - link->silent_since >= max_silence_ms) {
    lose(link, 0, "has stopped answering");
    link->is_stalled = open_socket(link) == NGX_OK;
  }
  call->done(call, NULL);
}

headgate_link* headgate_link_create(ngx_pool_t* pool, const ngx_addr_t* address) {
  headgate_link* link = ngx_pcalloc(pool, sizeof *link);
  if (link == NULL) return NULL;
  link->address = *address;
  ngx_rbtree_init(&link->waiting, &link->sentinel, ngx_rbtree_insert_value);
  ngx_queue_init(&link->unsent);
  link->flush.handler = on_flush;
  link->flush.data = link;
  return link;
}

const ngx_str_t* headgate_link_name(const headgate_link* link) { return &link->address.name; }

void headgate_link_shut_down(headgate_link* link) {
  send_output(link);
  close_socket(link);
}

u_char* headgate_link_ask(headgate_link* link, headgate_call* call, in_port_t port, size_t size) {
  // The kernel's own retries of an unanswered SYN come ever more slowly.
  if (link->socket != NULL && link->is_stalled && !link->is_established &&
      ngx_current_msec - link->connected_at >= max_silence_ms) {
    close_socket(link);
  } else if (link->socket == NULL) {
    link->is_stalled = 0;
  }
  if (link->socket == NULL && open_socket(link) != NGX_OK) return NULL;
  if (link->is_stalled || link->output_size - link->output_sent > max_unsent_bytes) return NULL;

  call->link = link;
  call->connection = link->connection;
  call->node.key = call->id = ++link->last_id;
  u_char* payload = add_frame(call, headgate_frame_ask, port, size);
  if (payload == NULL) return NULL;
  call->timer.handler = on_no_answer;
  call->timer.data = call;
  call->timer.log = call->log;
  call->is_waiting = call->is_unsent = call->is_open = 1;
  ngx_rbtree_insert(&link->waiting, &call->node);
  ngx_queue_insert_tail(&link->unsent, &call->unsent);
  return payload;
}

static ngx_flag_t is_known_to_headgate(const headgate_call* call) {
  return call->is_open && call->connection == call->link->connection;
}

u_char* headgate_link_respond(headgate_call* call, ngx_uint_t status, size_t size) {
  return is_known_to_headgate(call) ? add_frame(call, headgate_frame_response, status, size) : NULL;
}

void headgate_link_end(headgate_call* call) {
  stop_waiting(call);
  if (is_known_to_headgate(call)) add_frame(call, headgate_frame_end, 0, 0);
  call->is_open = 0;
}
