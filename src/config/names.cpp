#include "headgate/config/names.hpp"

#include <fmt/core.h>

#include "headgate/config/units.hpp"
#include "spellings.hpp"

namespace headgate::config {
namespace {

template <class Enum>
std::string_view spelling(Enum value) {
  return spellings<Enum>.at(static_cast<size_t>(value));
}

}  // namespace

std::string_view name(Port::Kind kind) { return spelling(kind); }
std::string_view name(Ports::OnExit on_exit) { return spelling(on_exit); }
std::string_view name(Tables::OnFull on_full) { return spelling(on_full); }
std::string_view name(Inspect::Opaque opaque) { return spelling(opaque); }
std::string_view name(OnFailure on_failure) { return spelling(on_failure); }
std::string_view name(Plans::CountUnknownBy by) { return spelling(by); }
std::string_view name(Response::Dialect dialect) { return spelling(dialect); }
std::string_view name(KeyPart::Kind kind) { return spelling(kind); }
std::string_view name(Count count) { return spelling(count); }
std::string_view name(Action action) { return spelling(action); }
std::string_view name(MissingKey missing_key) { return spelling(missing_key); }
std::string_view name(Algorithm algorithm) { return spelling(algorithm); }
std::string_view name(Scope scope) { return spelling(scope); }

std::string to_string(const Rate& rate) {
  if (rate.period == Duration::zero()) return std::to_string(rate.count);
  if (rate.monthly) return fmt::format("{}/month", rate.count);
  std::string period = format_duration(rate.period);
  if (period.find_first_not_of("0123456789") == 1 && period.front() == '1') period.erase(0, 1);
  return fmt::format("{}/{}", rate.count, period == "d" ? "day" : period);
}

std::string to_string(const std::vector<Limit>& limits) {
  std::string text;
  for (const Limit& limit : limits) text += (text.empty() ? "" : " and ") + to_string(limit.rate);
  return text;
}

std::string to_string(const KeyPart& part) {
  if (part.kind == KeyPart::Kind::ip && part != KeyPart{}) {
    return fmt::format("ip:{}/{}", part.v4_bits, part.v6_bits);
  }
  return fmt::format("{}{}{}", name(part.kind), part.name.empty() ? "" : ":", part.name);
}

std::string to_string(const std::vector<KeyPart>& key) {
  std::string text;
  for (const KeyPart& part : key) text += (text.empty() ? "" : " + ") + to_string(part);
  return text;
}

std::string to_string(const Endpoint& endpoint) {
  const bool is_v6 = endpoint.host.find(':') != std::string::npos;
  return fmt::format("{}:{}", is_v6 ? '[' + endpoint.host + ']' : endpoint.host, endpoint.port);
}

}  // namespace headgate::config
