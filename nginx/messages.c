#include "messages.h"

#include "headgate/decide/module_protocol.h"

enum { address_size = 16 };

/// Without a place to write to, it only counts.
typedef struct {
  u_char* out;
  size_t size;
} headgate_text;

static void put(headgate_text* text, const void* bytes, size_t size) {
  if (text->out != NULL && size != 0) ngx_memcpy(text->out + text->size, bytes, size);
  text->size += size;
}

#define put_literal(text, literal) put(text, literal, sizeof(literal) - 1)

static void put_fields(headgate_text* text, const ngx_list_t* list, const ngx_table_elt_t* left_out,
                       size_t max_size) {
  for (const ngx_list_part_t* part = &list->part; part != NULL; part = part->next) {
    const ngx_table_elt_t* fields = part->elts;
    for (const ngx_table_elt_t* field = fields; field < fields + part->nelts; field++) {
      if (field == left_out || text->size + field->key.len + field->value.len + 4 > max_size)
        continue;
      put(text, field->key.data, field->key.len);
      put_literal(text, ": ");
      put(text, field->value.data, field->value.len);
      put_literal(text, "\r\n");
    }
  }
}

/// IPv4 is sent as ::ffff:a.b.c.d. A client on a unix socket counts as 127.0.0.1.
static void put_address(headgate_text* text, const struct sockaddr* address) {
  u_char bytes[address_size] = {[10] = 0xff, 0xff, 127, 0, 0, 1};
  if (address->sa_family == AF_INET) {
    ngx_memcpy(bytes + 12, &((const struct sockaddr_in*)address)->sin_addr, 4);
  } else if (address->sa_family == AF_INET6) {
    ngx_memcpy(bytes, &((const struct sockaddr_in6*)address)->sin6_addr, address_size);
  }
  put(text, bytes, address_size);
}

static size_t put_request(ngx_http_request_t* r, u_char* out) {
  const ngx_http_core_srv_conf_t* server = ngx_http_get_module_srv_conf(r, ngx_http_core_module);
  const ngx_str_t host = r->headers_in.server.len != 0 ? r->headers_in.server : server->server_name;
  headgate_text text = {out, 0};
  put_address(&text, r->connection->sockaddr);
  put(&text, r->method_name.data, r->method_name.len);
  put_literal(&text, " ");
  if (r->unparsed_uri.data[0] != '/') put_literal(&text, "/");  // As in http://host?query.
  put(&text, r->unparsed_uri.data, r->unparsed_uri.len);
  put_literal(&text, " HTTP/1.1\r\nHost: ");
  put(&text, host.data, host.len);
  put_literal(&text, "\r\n");
  put_fields(&text, &r->headers_in.headers, r->headers_in.host, NGX_MAX_SIZE_T_VALUE);
  put_literal(&text, "\r\n");
  return text.size;
}

size_t headgate_request_size(ngx_http_request_t* r) { return put_request(r, NULL); }

void headgate_write_request(ngx_http_request_t* r, u_char* out) { put_request(r, out); }

static size_t put_response(ngx_http_request_t* r, u_char* out) {
  const ngx_flag_t is_proxied = r->upstream != NULL && r->upstream->headers_in.status_n != 0;
  headgate_text text = {out, 0};
#if (NGX_HTTP_CACHE)
  if (r->cached) return 0;  // The backend did no work, whatever the stored response says it cost.
#endif
  put_fields(&text, is_proxied ? &r->upstream->headers_in.headers : &r->headers_out.headers, NULL,
             headgate_module_max_head);
  return text.size;
}

size_t headgate_response_size(ngx_http_request_t* r) { return put_response(r, NULL); }

void headgate_write_response(ngx_http_request_t* r, u_char* out) { put_response(r, out); }

static ngx_flag_t is_named(ngx_str_t name, const void* wanted, size_t size) {
  return name.len == size && ngx_strncasecmp(name.data, (u_char*)wanted, size) == 0;
}

#define is_named_literally(name, literal) is_named(name, literal, sizeof(literal) - 1)

/// Looks among the first `count` only.
static ngx_flag_t has_field(const ngx_list_t* list, ngx_uint_t count, ngx_str_t name) {
  for (const ngx_list_part_t* part = &list->part; part != NULL; part = part->next) {
    const ngx_table_elt_t* fields = part->elts;
    for (ngx_uint_t at = 0; at < part->nelts && count > 0; at++, count--) {
      if (fields[at].hash != 0 && is_named(fields[at].key, name.data, name.len)) return 1;
    }
  }
  return 0;
}

ngx_int_t headgate_add_fields(ngx_http_request_t* r, ngx_str_t lines) {
  ngx_list_t* list = &r->headers_out.headers;
  ngx_uint_t own = 0;
  for (const ngx_list_part_t* part = &list->part; part != NULL; part = part->next)
    own += part->nelts;

  u_char* end = lines.data + lines.len;
  for (u_char* line = lines.data; line < end;) {
    u_char* line_end = ngx_strlchr(line, end, CR);
    u_char* colon = line_end == NULL ? NULL : ngx_strlchr(line, line_end, ':');
    if (colon == NULL || colon + 2 > line_end) return NGX_ERROR;
    const ngx_str_t name = {colon - line, line};
    const ngx_str_t value = {line_end - colon - 2, colon + 2};
    line = line_end + 2;

    if (is_named_literally(name, "Content-Type")) {
      r->headers_out.content_type = value;
      r->headers_out.content_type_len = value.len;
    } else if (is_named_literally(name, "Access-Control-Expose-Headers") ||
               !has_field(list, own, name)) {
      ngx_table_elt_t* field = ngx_list_push(list);
      if (field == NULL) return NGX_ERROR;
      *field = (ngx_table_elt_t){.hash = 1, .key = name, .value = value};
    }
  }
  return NGX_OK;
}
