#include "layout.hpp"

#include <charconv>
#include <random>

#include "command.hpp"
#include "headgate/base/sha256.hpp"

namespace headgate::redis {
namespace {

/// The least number whose slot lies in the group's own 64th of the slots. Shards with equal ranges
/// of slots then get equal numbers of groups, give or take one.
std::string hash_tag(unsigned group) {
  unsigned number = 0;
  while (slot_of(std::to_string(number)) * limit::group_count / cluster_slots != group) ++number;
  return std::to_string(number);
}

}  // namespace

Layout::Layout(const std::string& prefix) : plans_(prefix + ":plans"), prefix_(prefix) {
  for (unsigned group = 0; group < limit::group_count; ++group) {
    stems_[group] = prefix + ":v1:{" + hash_tag(group) + "}:";
    slots_[group] = slot_of(stems_[group]);
  }
}

/// Its tag is the least number that has the slot of the plans. Each slot has one below 110,000.
const std::string& Layout::plans_stem() const {
  if (plans_stem_.empty()) {
    const uint16_t slot = slot_of(plans_);
    unsigned number = 0;
    while (slot_of(std::to_string(number)) != slot) ++number;
    plans_stem_ = prefix_ + ":v1:{" + std::to_string(number) + "}:";
  }
  return plans_stem_;
}

std::string Layout::counter(const limit::Name& name) const {
  return stems_[limit::group_of(name)] + base::to_hex(name);
}

std::string Layout::receipt(unsigned group, std::string_view host, unsigned lane) const {
  return stems_[group] + "receipt:" + std::string(host) + ':' + std::to_string(lane);
}

std::string empty_counter() {
  constexpr std::array<double, 5> numbers{0, 0, 1, 0, 0};
  return {reinterpret_cast<const char*>(numbers.data()), sizeof numbers};
}

std::string plan_field(std::string_view api_key) { return base::to_hex(base::sha256(api_key)); }

std::optional<limit::Name> name_from_hex(std::string_view hex) {
  limit::Name name{};
  if (hex.size() != 2 * name.size()) return std::nullopt;
  for (size_t i = 0; i < name.size(); ++i) {
    const char* digits = &hex[2 * i];
    if (std::from_chars(digits, digits + 2, name[i], 16).ptr != digits + 2) return std::nullopt;
  }
  return name;
}

std::string random_id() {
  std::random_device random;
  std::array<uint8_t, 8> bytes{};
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
  return base::to_hex(bytes);
}

}  // namespace headgate::redis
