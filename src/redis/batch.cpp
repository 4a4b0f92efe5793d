#include "batch.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include "headgate/base/bytes.hpp"
#include "scripts.hpp"

namespace headgate::redis {
namespace {

using Op = limit::Call::Op;

// The script knows these by number.
static_assert(Op::add == Op{0} && Op::take == Op{1} && Op::peek == Op{2} && Op::refund == Op{3});
static_assert(base::Algorithm::token_bucket == base::Algorithm{0} &&
              base::Algorithm::leaky_bucket == base::Algorithm{1} &&
              base::Algorithm::fixed_window == base::Algorithm{2} &&
              base::Algorithm::sliding_log == base::Algorithm{3} &&
              base::Algorithm::sliding_window == base::Algorithm{4});
static_assert(limit::ttl_margin_us == 1'000'000 && limit::stamp_tolerance_us == 1'000'000);

constexpr char flag_has_earlier = 1;
constexpr char flag_reseed = 2;
constexpr char flag_with_next = 4;
constexpr char flag_inherits = 8;
constexpr char flag_keeps_use = 16;
constexpr char algorithm_month = 5;

struct PackedCounter {
  double at;
  double a;
  double b;
  double depth;
  double expires_us;
};

struct [[gnu::packed]] PackedNote {
  uint16_t index;
  uint8_t admitted;
  double now_us;
  double wait_us;
};

}  // namespace

void Batch::add(const limit::Call& call, base::Duration lag) {
  const int64_t lag_us = std::chrono::duration_cast<std::chrono::microseconds>(lag).count();
  const bool has_earlier = call.op == Op::add && call.earlier_use != 0;
  // A bucket's seed has no age, so it drains here.
  const bool is_bucket = call.algorithm <= base::Algorithm::leaky_bucket;
  const std::array numbers{
      call.terms.count,
      call.terms.period,
      call.terms.depth,
      static_cast<double>(call.use),
      static_cast<double>(call.op == Op::refund ? call.stamp_us : call.age_us + lag_us),
      static_cast<double>(call.earlier_use),
      static_cast<double>(call.earlier_age_us + lag_us),
      is_bucket ? std::max(call.seed_a - static_cast<double>(lag_us) * call.terms.count, 0.0)
                : call.seed_a,
      call.seed_b,
      static_cast<double>(call.seed_age_us + lag_us),
  };
  packed_ += static_cast<char>(call.op);
  packed_ += call.monthly ? algorithm_month : static_cast<char>(call.algorithm);
  packed_ += static_cast<char>(
      (call.reseed ? flag_reseed : 0) | (has_earlier ? flag_has_earlier : 0) |
      (call.with_next ? flag_with_next : 0) | (call.variant != 0 ? flag_inherits : 0) |
      (call.keeps_use ? flag_keeps_use : 0));
  packed_.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
  keys_.push_back(layout_.counter(call.name));
  if (call.variant != 0)
    former_keys_.push_back(layout_.counter(limit::variant_name(call.name, call.variant)));
}

Words Batch::all_keys() {
  std::ranges::move(former_keys_, std::back_inserter(keys_));
  return std::move(keys_);
}

Command Batch::once() && { return Command::run(count_script(), all_keys(), {packed_}); }

Command Batch::repeatable(std::string receipt, uint64_t serial) && {
  former_keys_.push_back(std::move(receipt));  // Last of all.
  return Command::run(count_script(), all_keys(), {packed_, std::to_string(serial)});
}

std::optional<std::vector<limit::Answer>> read_answers(const ServerReply& reply, size_t calls) {
  const std::string& counters = reply[1].text;
  const std::string& notes = reply[2].text;
  if (counters.size() != calls * sizeof(PackedCounter) || notes.size() % sizeof(PackedNote) != 0) {
    return std::nullopt;
  }
  std::vector<limit::Answer> answers(calls);
  for (size_t i = 0; i < calls; ++i) {
    const auto counter = base::load<PackedCounter>(&counters[i * sizeof(PackedCounter)]);
    answers[i] = {.now_us = reply[0].integer, .a = counter.a, .b = counter.b};
  }
  for (size_t at = 0; at < notes.size(); at += sizeof(PackedNote)) {
    const auto note = base::load<PackedNote>(&notes[at]);
    if (note.index >= calls) return std::nullopt;
    limit::Answer& answer = answers[note.index];
    answer.admitted = note.admitted != 0;
    answer.held_back = note.admitted == 2;
    answer.now_us = static_cast<int64_t>(note.now_us);
    answer.wait_us = static_cast<int64_t>(note.wait_us);
  }
  return answers;
}

}  // namespace headgate::redis
