#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "blocking_client.hpp"
#include "headgate/limit/store.hpp"

// Reads about many keys at once, for an operator.
namespace headgate::redis {

std::vector<limit::Answer> read_counts(BlockingClient& client,
                                       std::span<const limit::Call> questions);
std::vector<std::optional<std::string>> read_plans(BlockingClient& client,
                                                   std::span<const std::string> api_keys);

/// A run of lua/plans.lua.
Command plans_command(const Layout& layout, Words arguments);

}  // namespace headgate::redis
