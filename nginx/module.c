// The directives, the variables, and a request's way through the module.
#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

#include "link.h"
#include "messages.h"

extern ngx_module_t ngx_http_headgate_module;

enum { default_timeout_ms = 100, status_head_too_large = 431 };
enum { on_failure_allow, on_failure_refuse };

typedef struct {
  headgate_link* link;  // NULL: off.
  ngx_msec_t timeout;
  ngx_uint_t on_failure;
} headgate_location;

typedef enum {
  outcome_none,
  outcome_allowed,
  outcome_delayed,
  outcome_refused,
  outcome_failed
} headgate_outcome;

/// It is the data of a clean-up of the request's pool, since an internal redirect clears contexts.
typedef struct {
  headgate_call call;  // First, so that a call's address is its request's.
  ngx_http_request_t* request;
  headgate_outcome outcome;
  headgate_verdict verdict;
  ngx_event_t delay;
  unsigned is_acted_on : 1;
  unsigned has_responded : 1;
} headgate_request;

static ngx_http_output_header_filter_pt next_header_filter;

static void on_request_end(void* data) {
  headgate_request* state = data;
  if (state->delay.timer_set) ngx_del_timer(&state->delay);
  headgate_link_end(&state->call);
}

static headgate_request* state_of(ngx_http_request_t* r) {
  headgate_request* state = ngx_http_get_module_ctx(r->main, ngx_http_headgate_module);
  if (state != NULL || !(r->main->internal || r->main->filter_finalize)) return state;
  for (const ngx_pool_cleanup_t* cleanup = r->pool->cleanup; cleanup; cleanup = cleanup->next) {
    if (cleanup->handler == on_request_end) return cleanup->data;
  }
  return NULL;
}

static void resume(headgate_request* state) {
  ngx_http_request_t* r = state->request;
  ngx_connection_t* connection = r->connection;
  ngx_http_set_log_request(connection->log, r);
  r->read_event_handler = ngx_http_block_reading;
  r->write_event_handler(r);  // It runs the phases, unless the request is being ended.
  ngx_http_run_posted_requests(connection);
}

static void on_delay_end(ngx_event_t* event) { resume(event->data); }

static void delay(headgate_request* state) {
  ngx_http_request_t* r = state->request;
  state->delay.handler = on_delay_end;
  state->delay.data = state;
  state->delay.log = r->connection->log;
  ngx_add_timer(&state->delay, state->verdict.delay);
  // A client that leaves meanwhile is noticed, as under limit_req.
  r->read_event_handler = ngx_http_test_reading;
  if (r->connection->read->ready) {
    ngx_post_event(r->connection->read, &ngx_posted_events);
  }
}

static ngx_int_t keep(ngx_pool_t* pool, ngx_str_t* text) {
  if (text->len == 0) return NGX_OK;
  text->data = ngx_pstrdup(pool, text);
  if (text->data != NULL) return NGX_OK;
  text->len = 0;
  return NGX_ERROR;
}

static void on_verdict(headgate_call* call, const headgate_verdict* verdict) {
  headgate_request* state = (headgate_request*)call;
  ngx_pool_t* pool = state->request->pool;
  state->outcome = outcome_failed;
  if (verdict != NULL) {
    headgate_verdict kept = *verdict;
    if (keep(pool, &kept.rule) == NGX_OK && keep(pool, &kept.fields) == NGX_OK &&
        keep(pool, &kept.body) == NGX_OK) {
      state->verdict = kept;
      state->outcome = kept.type == headgate_frame_refuse ? outcome_refused
                       : kept.delay != 0                  ? outcome_delayed
                                                          : outcome_allowed;
    }
  }
  if (state->outcome == outcome_delayed) {
    delay(state);
  } else {
    resume(state);
  }
}

/// False where realip has put a client's address on a proxy's connection, which others share.
static ngx_flag_t is_clients_own(const ngx_connection_t* connection) {
  ngx_sockaddr_t peer;
  socklen_t size = sizeof peer;
  return connection->type == SOCK_STREAM &&
         getpeername(connection->fd, &peer.sockaddr, &size) == 0 &&
         ngx_cmp_sockaddr(&peer.sockaddr, size, connection->sockaddr, connection->socklen, 0) ==
             NGX_OK;
}

static ngx_int_t close_connection(ngx_http_request_t* r, ngx_flag_t with_reset) {
  const struct linger at_once = {.l_onoff = 1};
  if (with_reset) setsockopt(r->connection->fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  // NGX_HTTP_CLOSE alone would end one stream.
  if (r->http_version == NGX_HTTP_VERSION_20) shutdown(r->connection->fd, SHUT_RDWR);
  return NGX_HTTP_CLOSE;
}

static ngx_int_t refuse(ngx_http_request_t* r, const headgate_verdict* verdict) {
  if ((verdict->flags & (headgate_flag_drop | headgate_flag_reset)) &&
      is_clients_own(r->connection)) {
    return close_connection(r, (verdict->flags & headgate_flag_reset) != 0);
  }
  r->expect_tested = 1;  // No "100 Continue" for a body that will not be read.
  if (ngx_http_discard_request_body(r) != NGX_OK) r->keepalive = 0;
  r->err_status = 0;
  r->headers_out.status = verdict->status;
  r->headers_out.content_length_n = verdict->body.len;
  // gRPC reads its status from a HEADERS frame only if that ends the stream.
  if (verdict->body.len == 0) r->header_only = 1;
  ngx_buf_t* body = ngx_calloc_buf(r->pool);
  if (body == NULL) return NGX_HTTP_INTERNAL_SERVER_ERROR;

  const ngx_int_t result = ngx_http_send_header(r);
  if (result == NGX_ERROR || result > NGX_OK || r->header_only) return result;
  body->pos = verdict->body.data;
  body->last = body->pos + verdict->body.len;
  body->memory = body->last_buf = body->last_in_chain = 1;
  return ngx_http_output_filter(r, &(ngx_chain_t){.buf = body});
}

static headgate_request* ask(ngx_http_request_t* r, const headgate_location* location) {
  ngx_pool_cleanup_t* cleanup = ngx_pool_cleanup_add(r->pool, sizeof(headgate_request));
  if (cleanup == NULL) return NULL;
  cleanup->handler = on_request_end;
  headgate_request* state = cleanup->data;
  *state = (headgate_request){
      .call = {.done = on_verdict, .timeout = location->timeout, .log = r->connection->log},
      .request = r};
  ngx_http_set_ctx(r, state, ngx_http_headgate_module);

  const size_t size = headgate_request_size(r);
  if (size > headgate_module_max_head) {
    state->outcome = outcome_refused;
    state->verdict.status = status_head_too_large;
    return state;
  }
  // Its address may still be the listener's wildcard, but its port is always right.
  const in_port_t port = ngx_inet_get_port(r->connection->local_sockaddr);
  u_char* payload = headgate_link_ask(location->link, &state->call, port, size);
  if (payload == NULL) {
    state->outcome = outcome_failed;
  } else {
    headgate_write_request(r, payload);
  }
  return state;
}

/// It runs ahead of a location's `rewrite` and `return`, and again each time the request is woken.
static ngx_int_t handle_request(ngx_http_request_t* r) {
  const headgate_location* location = ngx_http_get_module_loc_conf(r, ngx_http_headgate_module);
  // A request without a target is one that nginx could not read, on its way to an error page.
  if (location->link == NULL || r != r->main || r->unparsed_uri.len == 0) return NGX_DECLINED;
  headgate_request* state = state_of(r);
  if (state == NULL) state = ask(r, location);
  if (state == NULL) return NGX_HTTP_INTERNAL_SERVER_ERROR;
  if (state->outcome == outcome_none || state->delay.timer_set) return NGX_DONE;
  if (state->is_acted_on) return NGX_DECLINED;

  state->is_acted_on = 1;
  if (state->outcome == outcome_refused) return refuse(r, &state->verdict);
  if (state->outcome == outcome_failed && location->on_failure == on_failure_refuse) {
    return NGX_HTTP_SERVICE_UNAVAILABLE;
  }
  return NGX_DECLINED;
}

static ngx_int_t filter_header(ngx_http_request_t* r) {
  headgate_request* state = r == r->main ? state_of(r) : NULL;
  if (state == NULL || state->has_responded) return next_header_filter(r);
  state->has_responded = 1;
  if (state->verdict.flags & headgate_flag_report) {
    u_char* payload =
        headgate_link_respond(&state->call, r->headers_out.status, headgate_response_size(r));
    if (payload != NULL) headgate_write_response(r, payload);
  }
  if (state->verdict.fields.len != 0 && headgate_add_fields(r, state->verdict.fields) != NGX_OK) {
    return NGX_ERROR;
  }
  return next_header_filter(r);
}

enum { variable_verdict, variable_rule };

static ngx_int_t read_variable(ngx_http_request_t* r, ngx_http_variable_value_t* value,
                               uintptr_t which) {
  static const ngx_str_t verdicts[] = {ngx_null_string, ngx_string("allowed"),
                                       ngx_string("delayed"), ngx_string("refused"),
                                       ngx_string("failed")};
  const headgate_request* state = state_of(r);
  ngx_str_t text = ngx_null_string;
  if (state != NULL) text = which == variable_rule ? state->verdict.rule : verdicts[state->outcome];
  *value = (ngx_http_variable_value_t){.len = text.len,
                                       .valid = 1,
                                       .no_cacheable = 1,
                                       .not_found = text.len == 0,
                                       .data = text.data};
  return NGX_OK;
}

static ngx_int_t add_variables(ngx_conf_t* cf) {
  static ngx_str_t names[] = {[variable_verdict] = ngx_string("headgate_verdict"),
                              [variable_rule] = ngx_string("headgate_rule")};
  for (uintptr_t which = variable_verdict; which <= variable_rule; which++) {
    ngx_http_variable_t* variable =
        ngx_http_add_variable(cf, &names[which], NGX_HTTP_VAR_NOCACHEABLE);
    if (variable == NULL) return NGX_ERROR;
    variable->get_handler = read_variable;
    variable->data = which;
  }
  return NGX_OK;
}

static ngx_int_t add_hooks(ngx_conf_t* cf) {
  ngx_http_core_main_conf_t* core = ngx_http_conf_get_module_main_conf(cf, ngx_http_core_module);
  ngx_http_handler_pt* handler = ngx_array_push(&core->phases[NGX_HTTP_REWRITE_PHASE].handlers);
  if (handler == NULL) return NGX_ERROR;
  *handler = handle_request;
  next_header_filter = ngx_http_top_header_filter;
  ngx_http_top_header_filter = filter_header;
  return NGX_OK;
}

/// The main configuration is the list of links: one for each address, however often it is named.
static void* create_links(ngx_conf_t* cf) {
  return ngx_array_create(cf->pool, 1, sizeof(headgate_link*));
}

static headgate_link* link_to(ngx_conf_t* cf, const ngx_addr_t* address) {
  ngx_array_t* list = ngx_http_conf_get_module_main_conf(cf, ngx_http_headgate_module);
  headgate_link** links = list->elts;
  for (ngx_uint_t at = 0; at < list->nelts; at++) {
    const ngx_str_t* name = headgate_link_name(links[at]);
    if (ngx_memn2cmp(name->data, address->name.data, name->len, address->name.len) == 0) {
      return links[at];
    }
  }
  headgate_link** added = ngx_array_push(list);
  if (added == NULL) return NULL;
  *added = headgate_link_create(cf->pool, address);
  return *added;
}

static void close_links(ngx_cycle_t* cycle) {
  const ngx_array_t* list = ngx_http_cycle_get_module_main_conf(cycle, ngx_http_headgate_module);
  for (ngx_uint_t at = 0; list != NULL && at < list->nelts; at++) {
    headgate_link_shut_down(((headgate_link**)list->elts)[at]);
  }
}

static void* create_location(ngx_conf_t* cf) {
  headgate_location* location = ngx_palloc(cf->pool, sizeof *location);
  if (location == NULL) return NULL;
  *location = (headgate_location){NGX_CONF_UNSET_PTR, NGX_CONF_UNSET_MSEC, NGX_CONF_UNSET_UINT};
  return location;
}

static char* merge_location(ngx_conf_t* cf, void* parent, void* child) {
  const headgate_location* outer = parent;
  headgate_location* inner = child;
  ngx_conf_merge_ptr_value(inner->link, outer->link, NULL);
  ngx_conf_merge_msec_value(inner->timeout, outer->timeout, default_timeout_ms);
  ngx_conf_merge_uint_value(inner->on_failure, outer->on_failure, on_failure_allow);
  if (inner->timeout != 0) return NGX_CONF_OK;
  ngx_conf_log_error(NGX_LOG_EMERG, cf, 0, "\"headgate_timeout\" must be at least 1ms");
  return NGX_CONF_ERROR;
}

static char* set_address(ngx_conf_t* cf, ngx_command_t* command, void* conf) {
  headgate_location* location = conf;
  if (location->link != NGX_CONF_UNSET_PTR) return "is duplicate";
  ngx_url_t url = {.url = ((ngx_str_t*)cf->args->elts)[1]};
  location->link = NULL;
  if (ngx_strcasecmp(url.url.data, (u_char*)"off") == 0) return NGX_CONF_OK;

  if (ngx_parse_url(cf->pool, &url) != NGX_OK || url.no_port || url.naddrs == 0) {
    ngx_conf_log_error(NGX_LOG_EMERG, cf, 0,
                       "%s in \"%V\": \"%V\" takes unix:/PATH, HOST:PORT or off",
                       url.err != NULL ? url.err : "no port", &url.url, &command->name);
    return NGX_CONF_ERROR;
  }
  location->link = link_to(cf, &url.addrs[0]);
  return location->link != NULL ? NGX_CONF_OK : NGX_CONF_ERROR;
}

static ngx_conf_enum_t failure_words[] = {{ngx_string("allow"), on_failure_allow},
                                          {ngx_string("refuse"), on_failure_refuse},
                                          {ngx_null_string, 0}};

enum {
  one_word_anywhere = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_CONF_TAKE1
};

static ngx_command_t directives[] = {
    {ngx_string("headgate"), one_word_anywhere, set_address, NGX_HTTP_LOC_CONF_OFFSET, 0, NULL},
    {ngx_string("headgate_timeout"), one_word_anywhere, ngx_conf_set_msec_slot,
     NGX_HTTP_LOC_CONF_OFFSET, offsetof(headgate_location, timeout), NULL},
    {ngx_string("headgate_on_failure"), one_word_anywhere, ngx_conf_set_enum_slot,
     NGX_HTTP_LOC_CONF_OFFSET, offsetof(headgate_location, on_failure), failure_words},
    ngx_null_command};

static ngx_http_module_t http_module = {.preconfiguration = add_variables,
                                        .postconfiguration = add_hooks,
                                        .create_main_conf = create_links,
                                        .create_loc_conf = create_location,
                                        .merge_loc_conf = merge_location};

ngx_module_t ngx_http_headgate_module = {NGX_MODULE_V1, .ctx = &http_module, .commands = directives,
                                         .type = NGX_HTTP_MODULE, .exit_process = close_links};
