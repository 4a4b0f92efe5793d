#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "headgate/base/ascii.hpp"

namespace headgate::ctl {

std::string grouped(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3;) digits.insert(at -= 3, ",");
  return digits;
}

std::string compact(double amount) {
  if (amount < 1) return amount < 0.05 ? "0" : fmt::format("{:.1f}", amount);
  for (const char* unit : {"", "k", "M", "G", "T"}) {
    if (amount < 999.5) return fmt::format("{:.3g}{}", amount, unit);
    amount = std::max(1.0, amount / 1000);
  }
  return fmt::format("{:.0f}P", amount);
}

std::string percent(double part, double whole) {
  return whole > 0 ? fmt::format("{:.1f}%", 100 * part / whole) : "-";
}

std::string span_text(double seconds) {
  if (seconds > 0 && seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1e3);
  if (seconds < 59.95) return fmt::format("{:g} s", std::round(seconds * 10) / 10);
  const auto both = [](uint64_t count, uint64_t ratio, const char* large, const char* small) {
    const std::string text = fmt::format("{} {}", count / ratio, large);
    return count % ratio == 0 ? text : fmt::format("{} {} {}", text, count % ratio, small);
  };
  const auto whole = static_cast<uint64_t>(std::round(std::min(seconds, 1e18)));
  if (whole < 3600) return both(whole, 60, "min", "s");
  if (whole < 86400) return both(whole / 60, 60, "h", "min");
  return both(whole / 3600, 24, "d", "h");
}

std::string safe(const Json& text) {
  return text.is_null() ? "-" : base::printable(text.get_ref<const std::string&>());
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string table(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += (alignment[i] == 'r' ? padding + row[i] : row[i] + padding) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace headgate::ctl
