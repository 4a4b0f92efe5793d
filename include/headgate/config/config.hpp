#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/limit_kinds.hpp"
#include "headgate/base/time.hpp"

// A configuration as plain values: validated, with every default filled in.
namespace headgate::config {

using base::Algorithm;
using base::Duration;
using base::OnFailure;
using base::Scope;

struct Port {
  enum class Kind : uint8_t { af_xdp, af_packet, pci, vdev };
  Kind kind = Kind::af_xdp;
  std::string name;  ///< The interface, PCI address or vdev string.
  bool operator==(const Port&) const = default;
};

struct Ports {
  enum class OnExit : uint8_t { bypass, block };
  Port outside;
  Port inside;
  OnExit on_exit = OnExit::bypass;
  bool operator==(const Ports&) const = default;
};

struct Dpdk {
  uint16_t mtu = 1500;
  uint16_t descriptors = 1024;
  std::vector<std::string> eal_args;
  bool operator==(const Dpdk&) const = default;
};

struct Tables {
  enum class OnFull : uint8_t { pass, drop };
  uint32_t connections = 1'000'000;
  uint32_t keys = 1'000'000;
  Duration idle = std::chrono::hours(1);
  OnFull on_full = OnFull::pass;
};

struct Inspect {
  enum class Opaque : uint8_t { pass, reset };
  static constexpr uint32_t max_head_limit = 256 << 10;
  std::vector<uint16_t> http{80};
  std::vector<uint16_t> tls{443};
  std::vector<uint16_t> proxy_protocol;
  uint32_t max_head = 32 << 10;
  Opaque opaque = Opaque::pass;
};

struct Endpoint {
  std::string host;
  uint16_t port = 0;
  bool operator==(const Endpoint&) const = default;
};

struct Redis {
  enum class Topology : uint8_t { single, sentinel, cluster };
  Topology topology = Topology::single;
  std::vector<Endpoint> addresses;  ///< The server, the sentinels, or some cluster nodes.
  std::string unix_socket;          ///< In place of `addresses`.
  std::string master;               ///< The name that the sentinels know.
  std::string user;
  std::string password;
  std::string sentinel_user;
  std::string sentinel_password;
  unsigned database = 0;
  std::string prefix = "headgate";
  Duration sync = std::chrono::milliseconds(10);
  Duration timeout = std::chrono::milliseconds(250);
  OnFailure on_failure = OnFailure::local;
  bool operator==(const Redis&) const = default;
};

/// `count` per `period`. For open connections the period is zero.
struct Rate {
  uint64_t count = 0;
  Duration period{};
  bool operator==(const Rate&) const = default;
};

struct Plan {
  std::string name;
  std::optional<Rate> limit;  ///< None: unlimited.
  std::optional<uint64_t> burst;
};

struct Plans {
  enum class CountUnknownBy : uint8_t { ip, key };
  std::vector<Plan> limits;
  std::map<std::string, std::string> keys;  ///< API key to plan name.
  std::optional<std::string> default_plan;
  CountUnknownBy count_unknown_by = CountUnknownBy::ip;
  Duration cache = std::chrono::seconds(5);
};

struct Response {
  enum class Dialect : uint8_t { ratelimit, x_ratelimit, draft_10, draft_12 };
  static constexpr size_t max_body_bytes = 8 << 10;
  std::vector<Dialect> headers{Dialect::ratelimit, Dialect::x_ratelimit};
  bool on_allowed = false;
  bool keep_alive = false;
  Duration jitter{};
  std::vector<std::string> cors;
  uint16_t status = 429;
  std::string content_type = "application/json";
  std::optional<std::string> body;
};

/// Every field that is not empty must hold. Within a field, any one value will do.
struct Match {
  struct Header {
    std::string name;  ///< Lower case.
    std::vector<std::string> values;
  };
  std::vector<std::string> host;  ///< Lower case; * is any run of characters.
  std::vector<std::string> method;
  std::vector<std::string> path;
  std::vector<std::string> path_regex;
  std::vector<Header> header;
  std::vector<base::Prefix> client;
  std::vector<uint16_t> port;
};

/// One entry of a `match` that is written as a list. It holds where `match` does and no `except`.
struct Alternative {
  Match match;
  std::vector<Match> except;
};

struct KeyPart {
  enum class Kind : uint8_t { ip, header, bearer, cookie, query, host, path, method, ja4, all };
  Kind kind = Kind::ip;
  std::string name;  ///< Of the header (lower case), cookie or query parameter.
  uint8_t v4_bits = 32;
  uint8_t v6_bits = 64;
  bool operator==(const KeyPart&) const = default;
};

enum class Count : uint8_t { requests, connections, open_connections, handshakes, packets, bytes };
enum class Action : uint8_t { reply, drop, reset };
enum class MissingKey : uint8_t { ip, skip, refuse };

struct Ban {
  uint32_t after = 0;
  Duration within{};
  Duration length{};
};

struct Rule {
  std::string name;
  int line = 0;
  Count count = Count::requests;
  Match match;
  std::vector<Alternative> any_of;  ///< In place of `match`, which is then empty: one must hold.
  std::vector<Match> except;        ///< The rule does not apply where any of these holds.
  std::vector<KeyPart> key{KeyPart{}};
  MissingKey missing_key = MissingKey::ip;
  std::optional<Rate> limit;  ///< None: by the key's plan.
  Algorithm algorithm = Algorithm::token_bucket;
  std::optional<uint64_t> burst;  ///< None: the plan's burst, or else the limit's count.
  std::optional<uint64_t> queue;  ///< None: the limit's count.
  Duration max_delay = std::chrono::seconds(5);
  uint64_t cost = 1;
  Scope scope = Scope::local;  ///< As it takes effect: never global for a log or a leaky bucket.
  Action action = Action::reply;
  bool dry_run = false;
  std::optional<Ban> ban;
  std::vector<uint16_t> charge_on_status;
};

struct Config {
  std::string file;  ///< For messages.
  std::optional<Ports> ports;
  Dpdk dpdk;
  std::vector<unsigned> workers;  ///< CPU ids. Empty: one worker, on the last CPU.
  std::string control_socket = "/run/headgate/control.sock";
  std::optional<Endpoint> metrics;
  std::optional<std::string> decision_log;
  Tables tables;
  Inspect inspect;
  std::vector<base::Prefix> trusted_proxies;
  std::vector<base::Prefix> exempt;
  std::vector<base::Prefix> deny;
  std::optional<Redis> redis;
  Plans plans;
  Response response;
  std::vector<Rule> rules;
  std::vector<std::string> remarks;  ///< Settings that were given but cannot take effect.
};

}  // namespace headgate::config
