#include "log_time.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>

#include "headgate/base/ascii.hpp"

namespace headgate::replay {
namespace {

/// Reads a time from left to right. Once something does not fit, it never ends well.
class TimeReader {
 public:
  explicit TimeReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool ended_well() const { return fits_ && rest_.empty(); }

  std::chrono::sys_days date() {
    const bool is_iso = rest_.size() > 4 && (rest_[4] == '-' || rest_[4] == '/');
    const std::chrono::year_month_day date = is_iso ? iso_date() : common_date();
    // 64 bits of nanoseconds end in 2262.
    fits_ &= date.ok() && date.year() >= std::chrono::year(1970) &&
             date.year() <= std::chrono::year(2200);
    return fits_ ? std::chrono::sys_days(date) : std::chrono::sys_days();
  }

  base::Duration time_of_day() {
    fits_ &= skip(':') || skip('T') || skip(' ');
    base::Duration time = std::chrono::hours(number(2, 23));
    expect(':');
    time += std::chrono::minutes(number(2, 59));
    expect(':');
    time += std::chrono::seconds(number(2, 60));
    return time + fraction(std::chrono::seconds(1));
  }

  /// From 2001 to 2200, seconds since the epoch have ten digits.
  base::Duration since_epoch(size_t digits) {
    fits_ &= digits >= 10 && digits <= 19 && digits % 3 == 1;
    const int64_t upper_digits = number(5, 72'000);
    if (!fits_) return {};
    base::Duration time = std::chrono::seconds(upper_digits * 100'000);
    time += std::chrono::seconds(number(5, 99'999));
    base::Duration unit = std::chrono::seconds(1);
    while (at_digit()) time += number(1, 9) * (unit /= 10);
    return time + fraction(unit);
  }

  base::Duration zone() {
    skip(' ');
    if (rest_.empty() || skip('Z')) return {};
    const bool is_west = skip('-');
    if (!is_west) expect('+');
    base::Duration offset = std::chrono::hours(number(2, 23));
    skip(':');
    offset += std::chrono::minutes(number(2, 59));
    return is_west ? -offset : offset;
  }

 private:
  base::Duration fraction(base::Duration unit) {
    base::Duration time{};
    if (!skip('.') && !skip(',')) return time;
    while (at_digit()) time += number(1, 9) * (unit /= 10);
    return time;
  }

  std::chrono::year_month_day common_date() {
    const int day = number(2, 31);
    expect('/');
    const int month = month_name();
    expect('/');
    return std::chrono::year(number(4, 9999)) / month / day;
  }

  std::chrono::year_month_day iso_date() {
    const int year = number(4, 9999);
    const char separator = rest_.starts_with('/') ? '/' : '-';
    expect(separator);
    const int month = number(2, 12);
    expect(separator);
    return std::chrono::year(year) / month / number(2, 31);
  }

  int month_name() {
    static constexpr std::array<std::string_view, 12> names{
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"};
    for (int month = 0; month < 12; ++month) {
      if (base::equal_ignoring_case(rest_.substr(0, 3), names[month])) {
        rest_.remove_prefix(3);
        return month + 1;
      }
    }
    return 0;
  }

  int number(int max_digits, int max_value) {
    fits_ &= at_digit();
    int value = 0;
    for (; max_digits > 0 && at_digit(); --max_digits, rest_.remove_prefix(1)) {
      value = value * 10 + (rest_.front() - '0');
    }
    fits_ &= value <= max_value;
    return value;
  }

  [[nodiscard]] bool at_digit() const { return !rest_.empty() && base::is_digit(rest_.front()); }

  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char c) { fits_ &= skip(c); }

  std::string_view rest_;
  bool fits_ = true;
};

}  // namespace

std::optional<base::Duration> parse_log_time(std::string_view text) {
  TimeReader reader(text);
  base::Duration time{};
  if (const size_t digits = std::ranges::find_if_not(text, base::is_digit) - text.begin();
      digits > 4) {
    time = reader.since_epoch(digits);
  } else {
    time = reader.date().time_since_epoch();
    time += reader.time_of_day();
    time -= reader.zone();
  }
  if (!reader.ended_well() || time < base::Duration::zero()) return std::nullopt;
  return time;
}

base::Duration parse_log_duration(std::string_view text) {
  constexpr double longest_seconds = 7 * 86'400;
  double seconds = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), seconds).ptr == text.end();
  if (!is_number || !(seconds > 0 && seconds < longest_seconds)) return {};
  return std::chrono::round<base::Duration>(std::chrono::duration<double>(seconds));
}

bool starts_with_zone(std::string_view text) {
  return text.size() >= 6 && (text.starts_with(" +") || text.starts_with(" -")) &&
         std::ranges::all_of(text.substr(2, 4), base::is_digit);
}

}  // namespace headgate::replay
