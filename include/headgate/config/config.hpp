#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/base/time.hpp"
#include "headgate/config/decide.hpp"
#include "headgate/config/endpoint.hpp"
#include "headgate/config/jwt.hpp"
#include "headgate/config/ports.hpp"
#include "headgate/config/redis.hpp"
#include "headgate/config/rules.hpp"

// A configuration as plain values: validated, with every default filled in.
namespace headgate::config {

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
  std::vector<base::Prefix> balancers;  ///< Whose tunnels are read inside.
  uint32_t max_head = 32 << 10;
  Opaque opaque = Opaque::pass;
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

struct Config {
  std::string file;  ///< For messages.
  std::optional<Ports> ports;
  std::vector<std::string> guard;  ///< Interfaces that get only the XDP filter. Never with `ports`.
  std::optional<Decide> decide;
  Dpdk dpdk;
  std::vector<unsigned> workers;  ///< CPU ids. Empty: one worker, on the last CPU.
  std::string control_socket = "/run/headgate/control.sock";
  std::optional<Endpoint> metrics;
  std::optional<std::string> decision_log;
  std::optional<std::string> state_dir;
  Tables tables;
  Inspect inspect;
  std::vector<base::Prefix> trusted_proxies;
  std::string client_header = "x-forwarded-for";  ///< Lower case.
  std::vector<base::Prefix> exempt;
  std::vector<base::Prefix> deny;
  std::vector<std::string> deny_files;
  std::optional<Redis> redis;
  std::optional<Jwt> jwt;
  std::string rules_hash;  ///< Of `rules` and `plans`, whatever their layout and comments.
  Plans plans;
  Response response;
  std::vector<Rule> rules;
  std::vector<std::string> remarks;  ///< Settings that were given but cannot take effect.
};

}  // namespace headgate::config
