// nginx's requests and responses as the text that Headgate reads, and Headgate's text as headers.
#pragma once

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>

/// The payload of an `ask`: the request as the client sent it, before any rewrite.
size_t headgate_request_size(ngx_http_request_t* r);
void headgate_write_request(ngx_http_request_t* r, u_char* out);

/// The payload of a `response`. It includes the headers that `proxy_hide_header` keeps back.
size_t headgate_response_size(ngx_http_request_t* r);
void headgate_write_response(ngx_http_request_t* r, u_char* out);

/// Adds header lines to the response, but for those that the backend has set itself. They must last
/// as long as the request.
ngx_int_t headgate_add_fields(ngx_http_request_t* r, ngx_str_t lines);
