#include "headgate/config/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/bounds.hpp"

namespace headgate::config {
namespace {

using namespace std::chrono_literals;

/// Exact, so that 0.1s and 1.5MB suffer no rounding.
struct Fraction {
  uint64_t above = 0;
  uint64_t below = 1;

  [[nodiscard]] Fraction times(uint64_t factor, uint64_t divisor = 1) const {
    const uint64_t common = std::gcd(factor, below);
    Fraction product;
    if (__builtin_mul_overflow(above, factor / common, &product.above) ||
        __builtin_mul_overflow(below / common, divisor, &product.below)) {
      throw base::BadInput("the number is too large, or has too many digits");
    }
    const uint64_t rest = std::gcd(product.above, product.below);
    return {product.above / rest, product.below / rest};
  }
};

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto w) { return base::equal_ignoring_case(word, w); });
}

/// Takes numbers and words off the front of a text, and the blanks after each.
class QuantityReader {
 public:
  QuantityReader(std::string_view text, std::string_view expected)
      : rest_(base::trim(text)), expected_(expected) {}

  [[noreturn]] void refuse() const { throw base::BadInput(fmt::format("expected {}", expected_)); }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] bool at_number() const { return digits_at(rest_.starts_with('.') ? 1 : 0) > 0; }

  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_ = base::trim(rest_.substr(1));
    return true;
  }

  std::string_view word() {
    const auto end = std::ranges::find_if(
        rest_, [](char c) { return base::to_lower(c) < 'a' || base::to_lower(c) > 'z'; });
    const std::string_view taken(rest_.begin(), end);
    rest_ = base::trim(rest_.substr(taken.size()));
    return taken;
  }

  Fraction number() {
    if (!at_number()) refuse();
    Fraction value;
    const bool may_group = !rest_.starts_with('0');  // "0,500" is half, somewhere.
    take_digits(value);
    while (rest_.starts_with('_') ? digits_at(1) > 0 : may_group && at_thousands()) {
      rest_.remove_prefix(1);
      take_digits(value);
    }
    if (rest_.starts_with('.') && digits_at(1) > 0) {
      rest_.remove_prefix(1);
      for (size_t places = take_digits(value); places > 0; --places) value = value.times(1, 10);
    }
    take_exponent(value);
    rest_ = base::trim(rest_);
    return value;
  }

 private:
  [[nodiscard]] size_t digits_at(size_t at) const {
    if (at >= rest_.size()) return 0;
    return std::min(rest_.find_first_not_of("0123456789", at), rest_.size()) - at;
  }

  [[nodiscard]] bool at_thousands() const {
    return (rest_.starts_with(',') || rest_.starts_with(' ')) && digits_at(1) == 3;
  }

  size_t take_digits(Fraction& whole) {
    const size_t count = digits_at(0);
    for (const char digit : rest_.substr(0, count)) {
      if (whole.above >= UINT64_MAX / 10) throw base::BadInput("the number has too many digits");
      whole.above = whole.above * 10 + static_cast<uint64_t>(digit - '0');
    }
    rest_.remove_prefix(count);
    return count;
  }

  void take_exponent(Fraction& value) {
    if (rest_.empty() || base::to_lower(rest_.front()) != 'e') return;
    const size_t start = rest_.substr(1).starts_with('+') ? 2 : 1;
    if (digits_at(start) == 0 || digits_at(start) > 2) return;
    rest_.remove_prefix(start);
    Fraction exponent;
    take_digits(exponent);
    for (; exponent.above > 0; --exponent.above) value = value.times(10);
  }

  std::string_view rest_;
  std::string_view expected_;
};

bool is_month(std::string_view word) { return is_one_of(word, {"mo", "mon", "month", "months"}); }

std::optional<Duration> time_unit(std::string_view word) {
  if (is_one_of(word, {"us", "usec", "microsecond", "microseconds"})) return 1us;
  if (is_one_of(word, {"ms", "msec", "msecs", "millisecond", "milliseconds"})) return 1ms;
  if (is_one_of(word, {"s", "sec", "secs", "second", "seconds"})) return 1s;
  if (is_one_of(word, {"m", "min", "mins", "minute", "minutes"})) return 1min;
  if (is_one_of(word, {"h", "hr", "hrs", "hour", "hours"})) return 1h;
  if (is_one_of(word, {"d", "day", "days"})) return 24h;
  if (is_one_of(word, {"w", "week", "weeks"})) return 7 * 24h;
  if (is_month(word)) {
    throw base::BadInput("months differ in length; write days, as in 30d");
  }
  return std::nullopt;
}

/// The rest of the text. As a period it may lack the number: "/min".
Duration take_duration(QuantityReader& reader, bool is_period) {
  Duration total{};
  do {
    const Fraction amount = is_period && !reader.at_number() ? Fraction{1} : reader.number();
    is_period = false;
    if (amount.above == 0 && reader.at_end()) break;
    const auto unit = time_unit(reader.word());
    if (!unit) reader.refuse();
    const Fraction part = amount.times(unit->count());
    if (part.above / part.below > static_cast<uint64_t>((max_duration - total).count())) {
      throw base::BadInput("a duration is at most " + format_duration(max_duration));
    }
    total += Duration(part.above / part.below);
  } while (!reader.at_end());
  return total;
}

/// Whether the rest of the text is "month" or "1 month".
bool is_one_month(QuantityReader reader) {
  const Fraction months = reader.at_number() ? reader.number() : Fraction{1};
  return months.above == months.below && is_month(reader.word()) && reader.at_end();
}

std::optional<uint64_t> multiplier(std::string_view word) {
  if (is_one_of(word, {"k", "thousand"})) return 1'000;
  if (word == "M" || is_one_of(word, {"million"})) return 1'000'000;
  return std::nullopt;
}

/// As nginx and DPDK have it, a prefix alone (32k) is binary. In a rate "Mb" is megabits, as "Mbps"
/// is; every other "b" is a byte.
std::optional<Fraction> in_bytes(Fraction amount, std::string_view word, bool in_rate) {
  constexpr std::string_view prefixes = "kmgt";
  const bool says_bits = in_rate && word.size() > 1 && word.front() < 'a' && word.back() == 'b';
  const size_t prefix = word.empty() ? word.npos : prefixes.find(base::to_lower(word.front()));
  if (prefix != word.npos) {
    word.remove_prefix(1);
    const bool has_i = !word.empty() && base::to_lower(word.front()) == 'i';
    for (size_t i = 0; i <= prefix; ++i) amount = amount.times(has_i || word.empty() ? 1024 : 1000);
    word.remove_prefix(has_i ? 1 : 0);
  }
  if (says_bits || is_one_of(word, {"bit", "bits"})) return amount.times(1, 8);
  if (is_one_of(word, {"", "b", "byte", "bytes"})) return amount;
  return std::nullopt;
}

bool is_counted_noun(std::string_view word) {
  return is_one_of(
      word, {"r", "req", "reqs", "request", "requests", "c", "conn", "conns", "connection",
             "connections", "handshake", "handshakes", "p", "pkt", "pkts", "packet", "packets"});
}

/// The period of a word that holds its own: rps, rpm, Mbps. Leaves the unit in `word`.
std::optional<Duration> take_joined_period(std::string& word) {
  if (word.size() < 3 || base::to_lower(word[word.size() - 2]) != 'p') return std::nullopt;
  const auto period = time_unit(std::string_view(word).substr(word.size() - 1));
  if (!period) return std::nullopt;
  word.resize(word.size() - 2);
  if (word.back() == 'b') word += "it";
  return period;
}

Rate checked_rate(Fraction amount, Duration period, Count count) {
  if (amount.above == 0)
    throw base::BadInput("a limit is at least 1; to shut clients out, use deny");
  if (period < min_period || amount.below > static_cast<uint64_t>(max_period / period)) {
    throw base::BadInput(fmt::format("a period is from {} to {}", format_duration(min_period),
                                     format_duration(max_period)));
  }
  const Rate rate{amount.above, period * static_cast<int64_t>(amount.below)};
  const uint64_t most = count == Count::bytes ? max_bytes_per_second : max_per_second;
  const __uint128_t events = rate.count;
  const auto period_ns = static_cast<__uint128_t>(rate.period.count());
  if (events * std::nano::den > most * period_ns) {
    throw base::BadInput(
        fmt::format("a limit is at most {}", count == Count::bytes ? "1Tbit/s" : "100,000,000/s"));
  }
  if (rate.count > max_count) {
    throw base::BadInput(fmt::format("a limit counts at most {}; shorten the period", max_count));
  }
  return rate;
}

}  // namespace

uint64_t parse_number(std::string_view text) {
  QuantityReader reader(text, "a whole number");
  Fraction amount = reader.number();
  const std::string_view word = reader.word();
  amount = amount.times(multiplier(word).value_or(1));
  if (!reader.at_end() || amount.below != 1 || (!word.empty() && !multiplier(word)))
    reader.refuse();
  return amount.above;
}

uint64_t parse_size(std::string_view text) {
  QuantityReader reader(text, "a size such as 512, 32KiB or 10MB");
  const Fraction amount = reader.number();
  const auto bytes = in_bytes(amount, reader.word(), false);
  if (!bytes || !reader.at_end()) reader.refuse();
  return bytes->above / bytes->below;
}

Duration parse_duration(std::string_view text) {
  QuantityReader reader(text, "a duration with its unit, such as 250ms, 10s, 15min, 1h or 7d");
  return take_duration(reader, false);
}

uint32_t parse_percentage(std::string_view text) {
  QuantityReader reader(text, "a percentage from 0% to 100%, with two decimals at most");
  const Fraction share = reader.number().times(all_keys / 100);
  if (!reader.skip('%') || !reader.at_end() || share.below != 1 || share.above > all_keys)
    reader.refuse();
  return share.above;
}

Rate parse_rate(std::string_view text, Count count) {
  QuantityReader reader(text, count == Count::bytes
                                  ? "a rate such as 10MB/s, 512KiB/s or 1Gbit/s"
                                  : "a rate such as 100/s, 10/min, 5/15min or 1000/day");
  Fraction amount = reader.number();
  std::string word(reader.word());
  const auto at_per = [&] { return is_one_of(word, {"per", "every", "a", "an", "in"}); };
  if (const auto factor = multiplier(word); factor && count != Count::bytes) {
    amount = amount.times(*factor);
    word = reader.word();
  }
  std::optional<Duration> period = take_joined_period(word);
  if (!word.empty() && !at_per()) {
    const auto bytes = count == Count::bytes ? in_bytes(amount, word, true) : std::nullopt;
    if (count == Count::bytes ? !bytes : !is_counted_noun(word)) reader.refuse();
    amount = bytes.value_or(amount);
    word = reader.word();
  }
  if (!period && (word.empty() ? reader.skip('/') : at_per())) {
    if (is_one_month(reader))
      return {checked_rate(amount, max_period, count).count, max_period, true};
    period = take_duration(reader, true);
  } else if (!period || !word.empty() || !reader.at_end()) {
    reader.refuse();
  }
  return checked_rate(amount, *period, count);
}

std::string format_duration(Duration duration) {
  using Unit = std::pair<Duration, std::string_view>;
  constexpr std::array<Unit, 6> units{
      {{24h, "d"}, {1h, "h"}, {1min, "min"}, {1s, "s"}, {1ms, "ms"}, {1us, "us"}}};
  if (duration == 0s) return "0s";
  for (const auto& [length, unit] : units) {
    if (duration % length == 0s) return fmt::format("{}{}", duration / length, unit);
  }
  return fmt::format("{}.{:03}us", duration / 1us, duration.count() % 1000);
}

}  // namespace headgate::config
