#include "ban_commands.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/units.hpp"
#include "json_values.hpp"

namespace headgate::control {
namespace {

constexpr std::chrono::seconds listing_patience{10};

base::Prefix read_prefix(const std::string& text) {
  if (const auto prefix = base::parse_prefix(text)) return *prefix;
  throw base::BadInput(fmt::format(
      "\"{}\": not an address; write one such as 192.0.2.7, 192.0.2.0/24 or 2001:db8::/48",
      base::printable(text)));
}

base::Duration read_length(const std::string& text) {
  try {
    const base::Duration length = config::parse_duration(text);
    if (length > base::Duration::zero()) return length;
    throw base::BadInput("zero; give a length of time, such as 10min");
  } catch (const base::BadInput& error) {
    throw base::BadInput(fmt::format("--for: {}", error.what()));
  }
}

Json ban_json(const policy::Ban& ban, base::Instant now) {
  Json entry = Json::object();
  entry["address"] = base::to_string(ban.prefix);
  entry["rule"] = text_or_null(ban.rule);
  entry["expires_in_seconds"] =
      ban.until == base::never ? Json() : Json(seconds_rounded_up(ban.until - now));
  return entry;
}

}  // namespace

Json run_ban(policy::Policy& policy, const Fields& fields, uid_t caller) {
  const base::Prefix prefix = read_prefix(fields.text("address"));
  std::optional<base::Duration> length;
  if (const auto text = fields.optional_text("for")) length = read_length(*text);
  const base::Now now = base::read_clocks();
  const policy::Ban ban = policy.access().ban(prefix, length, now);
  spdlog::info("uid {}: ban {} {}", caller, base::to_string(ban.prefix),
               length ? "for " + config::format_duration(*length) : "until lifted");
  return ban_json(ban, now.mono);
}

Json run_unban(policy::Policy& policy, const Fields& fields, uid_t caller) {
  const base::Prefix given = read_prefix(fields.text("address"));
  const bool is_bare_v6 = given.bits == 128 && !given.address.network().is_v4();
  const base::Prefix prefix = is_bare_v6 ? base::Prefix{given.address.network(), 64} : given;
  const bool removed = policy.access().unban(prefix, base::read_clocks()).has_value();
  if (removed) spdlog::info("uid {}: unban {}", caller, base::to_string(prefix));
  const policy::Request packet{.peer = given.address, .kind = policy::Request::Kind::packet};
  return {{"address", base::to_string(prefix)},
          {"removed", removed},
          {"still_blocked", block_json(policy.explain(packet, base::read_clocks()).block)}};
}

Json BanPages::page(const policy::Policy& policy, const Fields& fields) {
  const std::optional<std::string> after = fields.optional_text("after");
  const base::Now now = base::read_clocks();
  const std::lock_guard lock(mutex_);
  if (!after || bans_.empty()) bans_ = policy.access().bans(now);
  last_used_ = now.mono;

  auto next = bans_.begin();
  if (after) next = std::ranges::upper_bound(bans_, read_prefix(*after), {}, &policy::Ban::prefix);
  const auto end = next + std::min<ptrdiff_t>(page_size, bans_.end() - next);
  Json listed = Json::array();
  for (; next != end; ++next) {
    if (next->until > now.mono) listed.push_back(ban_json(*next, now.mono));
  }
  Json page{{"next", end == bans_.end() ? Json() : Json(base::to_string(end[-1].prefix))}};
  page["bans"] = std::move(listed);
  if (end == bans_.end()) bans_ = std::vector<policy::Ban>();
  return page;
}

void BanPages::expire(base::Instant now) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (lock && now - last_used_ > listing_patience) bans_ = std::vector<policy::Ban>();
}

}  // namespace headgate::control
