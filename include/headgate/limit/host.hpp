#pragma once

#include "headgate/limit/limiter.hpp"

namespace headgate::limit {
using Host = Limiter;
}  // namespace headgate::limit
