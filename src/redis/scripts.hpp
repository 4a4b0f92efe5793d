#pragma once

#include "command.hpp"

// The files in lua/, which the build embeds.
namespace headgate::redis {

const Script& access_script();
const Script& count_script();
const Script& heartbeat_script();
const Script& announce_script();
const Script& plans_script();

}  // namespace headgate::redis
