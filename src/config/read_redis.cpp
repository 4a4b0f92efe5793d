#include <algorithm>
#include <charconv>

#include "headgate/base/ascii.hpp"
#include "sections.hpp"
#include "text.hpp"

// No message here holds any part of a URL, because a mistyped one may have its password anywhere.
namespace headgate::config {
namespace {

constexpr uint16_t redis_port = 6379;
constexpr uint16_t sentinel_port = 26379;

/// Takes what precedes `separator` off `text`, and the separator.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

unsigned parse_database(std::string_view text) {
  unsigned database = 0;
  const auto [stop, error] = std::from_chars(text.begin(), text.end(), database);
  if (error != std::errc{} || stop != text.end()) {
    throw base::BadInput("the database is a number, as in redis://host:6379/2");
  }
  return database;
}

/// Up to the last "@", so that a password works even if it was not percent-encoded.
void take_credentials(std::string_view& rest, Redis& redis) {
  const size_t at = rest.rfind('@');
  if (at == rest.npos || rest.starts_with('/')) return;
  std::string_view credentials = rest.substr(0, at);
  rest.remove_prefix(at + 1);
  // Without a colon it is a password, as redis-cli reads it.
  if (credentials.find(':') != credentials.npos) {
    redis.user = percent_decoded(take_until(credentials, ':'));
  }
  redis.password = percent_decoded(credentials);
}

void read_url_query(std::string_view query, Redis& redis) {
  while (!query.empty()) {
    std::string_view content = take_until(query, '&');
    const std::string_view option = take_until(content, '=');
    if (option == "db") {
      redis.database = parse_database(content);
    } else if (option == "user" || option == "username") {
      redis.user = percent_decoded(content);
    } else if (option == "password") {
      redis.password = percent_decoded(content);
    } else {
      throw base::BadInput("after the ? a URL takes only db, user and password");
    }
  }
}

Redis parse_redis_url(std::string_view url) {
  const size_t mark = url.find("://");
  const std::string scheme = base::to_lower(url.substr(0, mark == url.npos ? 0 : mark));
  const bool is_unix = scheme == "unix" || scheme == "redis+unix";
  if (!is_unix && scheme != "redis" && scheme != "rediss") {
    throw base::BadInput(
        "expected redis://[USER:PASSWORD@]HOST[:PORT][/DB], the same with rediss:// for TLS, or "
        "unix:///PATH[?db=DB]");
  }
  Redis redis;
  if (scheme == "rediss") redis.tls = Redis::Tls{};
  std::string_view query = base::trim(url.substr(mark + 3));
  take_credentials(query, redis);
  std::string_view place = take_until(query, '?');
  read_url_query(query, redis);
  if (is_unix) {
    if (!place.starts_with('/'))
      throw base::BadInput("expected a full path: unix:///run/redis.sock");
    redis.unix_socket = parse_socket_path(percent_decoded(place));
    return redis;
  }
  const std::string_view server = take_until(place, '/');
  if (!server.empty()) redis.addresses = {parse_endpoint(server, redis_port)};
  if (!place.empty()) redis.database = parse_database(place);
  return redis;
}

std::vector<Endpoint> read_addresses(const Value& value, uint16_t default_port) {
  std::vector<Endpoint> addresses;
  for (const Value& item : value.secret().items()) {
    addresses.push_back(
        item.parsed([&](std::string_view text) { return parse_endpoint(text, default_port); }));
  }
  if (addresses.empty()) value.fail("list at least one HOST:PORT");
  return addresses;
}

void read_sentinel(const Value& value, Redis& redis) {
  const Fields fields(value, {"master", "addresses", "user", "password"},
                      Fields::Strays::may_be_secrets);
  redis.topology = Redis::Topology::sentinel;
  redis.master = fields.require("master", "main").text();
  redis.addresses = read_addresses(fields.require("addresses", "[host:26379]"), sentinel_port);
  if (const auto v = fields.find("user")) redis.sentinel_user = v->text();
  if (const auto v = fields.find("password")) redis.sentinel_password = v->text();
}

void read_topology(const Fields& fields, Redis& redis) {
  const auto sentinel = fields.find("sentinel");
  const auto cluster = fields.find("cluster");
  if (sentinel && cluster) cluster->fail("cannot go with sentinel; keep one of them");
  if ((sentinel || cluster) && !redis.unix_socket.empty()) {
    (sentinel ? sentinel : cluster)->fail("cannot go with a unix:// URL; keep one of them");
  }
  if (sentinel) read_sentinel(*sentinel, redis);
  if (cluster) {
    if (redis.database != 0)
      cluster->fail("a cluster has only database 0; remove the URL's database");
    redis.topology = Redis::Topology::cluster;
    redis.addresses = read_addresses(*cluster, redis_port);
  }
}

void read_tls(const Value& value, Redis& redis) {
  if (!value.is_mapping() && !value.is_null() && !value.flag()) {
    if (redis.tls) value.fail("is off, but the URL starts with rediss://; change one of them");
    return;
  }
  if (!redis.unix_socket.empty()) value.fail("cannot go with a unix:// URL; keep one of them");
  Redis::Tls tls;
  if (value.is_mapping()) {
    const Fields fields(value, {"ca", "cert", "key", "server_name"});
    if (const auto v = fields.find("ca")) tls.ca = v->path();
    if (const auto v = fields.find("cert")) tls.key = tls.cert = v->path();
    if (const auto v = fields.find("key")) {
      if (tls.cert.empty()) v->fail("needs cert, the certificate that it belongs to");
      tls.key = v->secret().path();
      if (tls.key.find("-----BEGIN") != std::string::npos) v->fail("name the key's file");
    }
    if (const auto v = fields.find("server_name")) tls.server_name = v->text();
  }
  redis.tls = tls;
}

std::string parse_key_prefix(std::string_view prefix) {
  // Braces would be a hash tag, and put every key on one shard of a cluster.
  if (prefix.size() > 64 || !is_printable(prefix) || prefix.find_first_of(" {}") != prefix.npos) {
    throw base::BadInput(
        "a prefix is at most 64 printable ASCII characters, without blanks or braces");
  }
  return std::string(prefix);
}

void read_redis_settings(const Fields& fields, Redis& redis) {
  using namespace std::chrono_literals;
  if (const auto v = fields.find("user")) redis.user = v->text();
  if (const auto v = fields.find("password")) redis.password = v->text();
  if (const auto v = fields.find("prefix")) redis.prefix = v->parsed(parse_key_prefix);
  if (const auto v = fields.find("sync")) redis.sync = v->duration(1ms, 1min);
  if (const auto v = fields.find("timeout")) redis.timeout = v->duration(1ms, 1min);
  if (const auto v = fields.find("on_failure")) redis.on_failure = v->word<OnFailure>();
}

}  // namespace

Redis read_redis(const Value& value) {
  Redis redis;
  if (value.is_mapping()) {
    const Fields fields(value,
                        {"url", "sentinel", "cluster", "user", "password", "prefix", "sync",
                         "timeout", "on_failure", "tls"},
                        Fields::Strays::may_be_secrets);
    if (const auto url = fields.find("url")) redis = url->secret().parsed(parse_redis_url);
    read_topology(fields, redis);
    read_redis_settings(fields, redis);
    if (const auto v = fields.find("tls")) read_tls(*v, redis);
  } else {
    redis = value.secret().parsed(parse_redis_url);
  }
  if (redis.addresses.empty() && redis.unix_socket.empty())
    redis.addresses = {{"127.0.0.1", redis_port}};
  return redis;
}

}  // namespace headgate::config
