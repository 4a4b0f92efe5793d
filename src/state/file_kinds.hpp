#pragma once

#include "state_files.hpp"

// Users' stored data, described in docs/storage.md: a change of format needs a new version.
namespace headgate::state {

constexpr FileKind secret_file{"secret", 1};
constexpr FileKind counts_file{"counts", 1};
constexpr FileKind bans_file{"bans", 1};
constexpr FileKind connections_file{"connections", 1, false};

}  // namespace headgate::state
