#pragma once

#include <optional>
#include <string>
#include <vector>

#include "command.hpp"
#include "headgate/base/time.hpp"
#include "headgate/limit/store.hpp"
#include "layout.hpp"

namespace headgate::redis {

/// Redis serves nobody else during a script. This many keys take it about a millisecond.
constexpr size_t max_batch_calls = 256;

/// Builds one run of lua/count.lua. On a cluster, all its calls must be of one group.
class Batch {
 public:
  explicit Batch(const Layout& layout) : layout_(layout) {}

  /// `lag` is the time since the call's ages were true.
  void add(const limit::Call& call, base::Duration lag = {});

  /// Never to be sent twice. A counter may come more than once.
  Command once() &&;
  /// Applied only if `receipt` is below `serial`. Each counter may come only once.
  Command repeatable(std::string receipt, uint64_t serial) &&;

 private:
  Words all_keys();

  const Layout& layout_;
  Words keys_;
  Words former_keys_;
  std::string packed_;
};

/// None unless it is the answer to that many calls.
std::optional<std::vector<limit::Answer>> read_answers(const ServerReply& reply, size_t calls);

}  // namespace headgate::redis
