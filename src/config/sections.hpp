#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "headgate/config/config.hpp"
#include "value.hpp"

// One reader for each section of the file.
namespace headgate::config {

/// Sets `config.ports` or `config.guard`.
void read_ports(const Value& value, Config& config);
Decide read_decide(const Value& value);
Jwt read_jwt(const Value& value);
Dpdk read_dpdk(const Value& value);
std::vector<unsigned> read_workers(const Value& value);
Endpoint read_metrics(const Value& value);
Tables read_tables(const Value& value);
Inspect read_inspect(const Value& value);
Redis read_redis(const Value& value);
Plans read_plans(const Value& value);
Response read_response(const Value& value);

/// Needs the other sections of `config`, and adds its rules and their remarks.
void read_rules(const Value& value, Config& config);
/// These need `rule.count`.
void read_match_and_except(const Fields& fields, Rule& rule);
std::vector<KeyPart> read_key(const Value& value, Count count);

/// "host:port", "[::1]:port", or without the port if there is a default. Throws base::BadInput.
Endpoint parse_endpoint(std::string_view text, std::optional<uint16_t> default_port);
/// Throws base::BadInput if a Unix socket cannot have this path.
std::string parse_socket_path(std::string_view path);

/// One limit or a list of them, each a rate or a mapping.
std::vector<Limit> read_limits(const Value& value, Count count);
Algorithm read_algorithm(const Value& value, Count count);
/// A token bucket's capacity, which `rate` must be able to refill.
void check_refill(const Value& place, uint64_t burst, const Rate& rate);

}  // namespace headgate::config
