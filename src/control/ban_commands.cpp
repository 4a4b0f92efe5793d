#include "ban_commands.hpp"

#include <spdlog/spdlog.h>

#include <optional>
#include <vector>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"
#include "headgate/config/units.hpp"
#include "json_values.hpp"

namespace headgate::control {
namespace {

base::Prefix read_prefix(const std::string& text) {
  if (const auto prefix = base::parse_prefix(text)) return *prefix;
  throw base::BadInput(fmt::format(
      "\"{}\": not an address; write one such as 192.0.2.7, 192.0.2.0/24 or 2001:db8::/48",
      base::printable(text)));
}

policy::Reach read_reach(const Fields& fields) {
  return fields.flag("everywhere") ? policy::Reach::everywhere : policy::Reach::this_host;
}

const char* scope_name(policy::Reach reach) {
  return reach == policy::Reach::everywhere ? "global" : "local";
}

const char* logged_reach(policy::Reach reach) {
  return reach == policy::Reach::everywhere ? ", everywhere" : "";
}

Json sharing_notes(const redis::Sync& sync, std::optional<policy::Reach> reach) {
  Json notes = Json::array();
  if (reach != policy::Reach::everywhere) return notes;
  if (const std::string error = sync.health().sharing_error; !error.empty()) {
    notes.push_back("the other hosts will follow once Redis takes it: " + error);
  }
  return notes;
}

Json lifted_json(const base::Prefix& prefix, std::optional<policy::Reach> reach,
                 const redis::Sync& sync) {
  return {{"address", base::to_string(prefix)},
          {"removed", reach.has_value()},
          {"scope", reach ? Json(scope_name(*reach)) : Json()},
          {"notes", sharing_notes(sync, reach)}};
}

Json ban_json(const policy::Ban& ban, base::Instant now) {
  Json entry = Json::object();
  entry["address"] = base::to_string(ban.prefix);
  entry["rule"] = text_or_null(ban.rule);
  entry["expires_in_seconds"] =
      ban.until == base::never ? Json() : Json(seconds_rounded_up(ban.until - now));
  entry["scope"] = scope_name(ban.reach);
  return entry;
}

std::optional<base::Prefix> read_after(const Fields& fields) {
  const auto after = fields.optional_text("after");
  return after ? std::optional(read_prefix(*after)) : std::nullopt;
}

/// `entries` has one more than a page if another page follows.
Json page_json(const char* name, std::vector<policy::Ban> entries, base::Instant now) {
  const bool more = entries.size() > entries_per_page;
  if (more) entries.pop_back();
  Json page{{"next", more ? Json(base::to_string(entries.back().prefix)) : Json()}};
  Json& listed = page[name] = Json::array();
  for (const policy::Ban& entry : entries) listed.push_back(ban_json(entry, now));
  return page;
}

}  // namespace

base::Duration read_length(const std::string& text) {
  try {
    const base::Duration length = config::parse_duration(text);
    if (length > base::Duration::zero()) return length;
    throw base::BadInput("zero; give a length of time, such as 10min");
  } catch (const base::BadInput& error) {
    throw base::BadInput(fmt::format("--for: {}", error.what()));
  }
}

Json run_ban(policy::Policy& policy, const redis::Sync& sync, const Fields& fields, uid_t caller) {
  const base::Prefix prefix = read_prefix(fields.text("address"));
  std::optional<base::Duration> length;
  if (const auto text = fields.optional_text("for")) length = read_length(*text);
  const base::Now now = base::read_clocks();
  const policy::Ban ban = policy.access().ban(prefix, length, now, read_reach(fields));
  spdlog::info("uid {}: ban {} {}{}", caller, base::to_string(ban.prefix),
               length ? "for " + config::format_duration(*length) : "until lifted",
               logged_reach(ban.reach));
  Json result = ban_json(ban, now.mono);
  Json& notes = result["notes"] = sharing_notes(sync, ban.reach);
  if (policy.access().is_exempt(prefix.address, now.mono) && prefix.bits == 128) {
    notes.push_back("it has a timed exemption, which comes first; see 'unexempt'");
  }
  if (!length && ban.reach == policy::Reach::this_host && !policy.config()->state_dir) {
    notes.push_back("without state_dir, it ends when Headgate restarts");
  }
  return result;
}

Json run_unban(policy::Policy& policy, const redis::Sync& sync, const Fields& fields,
               uid_t caller) {
  const base::Prefix given = read_prefix(fields.text("address"));
  const base::Prefix prefix = policy::AccessList::ban_prefix(given);
  const base::Now now = base::read_clocks();
  const auto reach = policy.access().unban(prefix, now);
  // With Redis, this also lifts a global ban that has not yet arrived here.
  if (reach || policy.config()->redis) {
    spdlog::info("uid {}: unban {}{}", caller, base::to_string(prefix),
                 logged_reach(reach.value_or(policy::Reach::everywhere)));
  }
  Json result = lifted_json(prefix, reach, sync);
  result["still_blocked"] = block_json(policy.access().block(given.address, now.mono).block);
  return result;
}

Json run_exempt(policy::Policy& policy, const redis::Sync& sync, const Fields& fields,
                uid_t caller) {
  const base::Prefix prefix = read_prefix(fields.text("address"));
  const auto text = fields.optional_text("for");
  if (!text) {
    throw base::BadInput(
        "--for: missing; give a time such as 1h, or list it under exempt for good");
  }
  const base::Duration length = read_length(*text);
  const base::Now now = base::read_clocks();
  const policy::Ban exemption = policy.access().exempt(prefix, length, now, read_reach(fields));
  spdlog::info("uid {}: exempt {} for {}{}", caller, base::to_string(exemption.prefix),
               config::format_duration(length), logged_reach(exemption.reach));
  Json result = ban_json(exemption, now.mono);
  result["notes"] = sharing_notes(sync, exemption.reach);
  if (policy.access().block(prefix.address, now.mono).block == policy::Block::denied) {
    result["notes"].push_back("it is under deny or in one of deny_files, which come first");
  }
  return result;
}

Json run_unexempt(policy::Policy& policy, const redis::Sync& sync, const Fields& fields,
                  uid_t caller) {
  const base::Prefix prefix = read_prefix(fields.text("address"));
  const base::Now now = base::read_clocks();
  const auto reach = policy.access().unexempt(prefix, now);
  if (reach || policy.config()->redis) {
    spdlog::info("uid {}: unexempt {}{}", caller, base::to_string(prefix),
                 logged_reach(reach.value_or(policy::Reach::everywhere)));
  }
  Json result = lifted_json(prefix, reach, sync);
  result["still_exempt"] = policy.access().is_exempt(prefix.address, now.mono);
  return result;
}

Json run_bans(const policy::Policy& policy, const Fields& fields) {
  const base::Now now = base::read_clocks();
  return page_json("bans", policy.access().bans(now, entries_per_page + 1, read_after(fields)),
                   now.mono);
}

Json run_exemptions(const policy::Policy& policy, const Fields& fields) {
  const base::Now now = base::read_clocks();
  return page_json("exemptions",
                   policy.access().exemptions(now, entries_per_page + 1, read_after(fields)),
                   now.mono);
}

}  // namespace headgate::control
