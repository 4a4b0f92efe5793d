#include "log_reader.hpp"

#include <algorithm>
#include <tuple>

#include "known_formats.hpp"
#include "log_prefix.hpp"

namespace headgate::replay {
namespace {

/// Such as Docker's JSON around a container's syslog line.
constexpr int max_prefixes = 3;

/// Where a log has no peer, the last hop that it names stands in.
bool find_peer(LogFields& fields) {
  for (const LogField role : {LogField::stated_client, LogField::forwarded}) {
    if (!fields.peer) fields.peer = parse_logged_address(last_entry(fields[role]));
  }
  return fields.peer.has_value();
}

}  // namespace

LogReader::LogReader(const config::Config& config, const std::optional<std::string>& description)
    : parts_(named_parts(config)),
      trusted_(config.trusted_proxies),
      dates_by_start_(counts_in_flight(config)),
      json_(parts_),
      fields_(parts_.size()) {
  if (description) {
    formats_.push_back({"--log-format", LogFormat(*description, parts_)});
    return;
  }
  for (const KnownFormat& known : known_formats()) {
    formats_.push_back({known.name});
    if (!known.description.empty()) formats_.back().text.emplace(known.description, parts_);
  }
}

size_t LogReader::json_format() const {
  return std::ranges::find_if(formats_, [](const Format& format) { return !format.text; }) -
         formats_.begin();
}

LogReader::Choice LogReader::choose(std::span<const std::string_view> lines) {
  Choice best;
  size_t best_trusted = 0;
  std::vector<std::optional<base::Address>> best_peers;
  for (size_t format = 0; format < formats_.size(); ++format) {
    size_t lines_read = 0;
    size_t trusted = 0;
    std::vector<std::optional<base::Address>> peers;
    for (const std::string_view line : lines) {
      const bool fits = read_as(formats_[format], line).empty();
      peers.push_back(fits ? fields_.peer : std::nullopt);
      lines_read += fits ? 1 : 0;
      trusted += fits && trusted_.contains(*fields_.peer) ? 1 : 0;
    }
    const auto order = std::tie(lines_read, trusted) <=> std::tie(best.lines_read, best_trusted);
    if (order > 0) {
      best = {format, lines_read};
      best_trusted = trusted;
      best_peers = std::move(peers);
    } else if (order == 0 && lines_read > 0) {
      for (size_t at = 0; at < peers.size(); ++at)
        best.is_ambiguous |= peers[at] && best_peers[at] && peers[at] != best_peers[at];
    }
  }
  return best;
}

std::string_view LogReader::read(size_t format, std::string_view line) {
  if (line.find('\r') != line.npos) return "it holds a CR; lines must end in LF or CRLF";
  const std::string_view cause = read_as(formats_[format], line);
  if (cause.empty() || is_described()) return cause;
  const Choice other = choose({&line, 1});
  if (other.lines_read == 0) return cause;
  return other.is_ambiguous ? ambiguity : read_as(formats_[other.format], line);
}

std::optional<base::Duration> LogReader::time_of(size_t format, std::string_view line) {
  if (!dates_by_start_) {
    std::optional<LogFormat>& text = formats_[format].text;
    if (const auto time = text ? text->glance_at_time(line) : json_.glance_at_time(line))
      return time;
  }
  return read(format, line).empty() ? fields_.time : std::nullopt;
}

bool LogReader::lacks_only_client(std::string_view line) {
  return std::ranges::any_of(formats_,
                             [&](Format& format) { return read_as(format, line) == no_client; });
}

std::string_view LogReader::read_as(Format& format, std::string_view line) {
  for (int prefixes = 0;; ++prefixes) {
    std::string_view cause =
        format.text ? format.text->read(line, fields_) : json_.read(line, fields_);
    if (cause.empty() && !find_peer(fields_)) cause = no_client;
    if (cause.empty() && dates_by_start_)
      *fields_.time -= std::min(*fields_.time, parse_log_duration(fields_[LogField::duration]));
    if (cause.empty() || prefixes == max_prefixes) return cause;
    const auto inner = line.starts_with('{') ? json_.wrapped_line(line) : without_prefix(line);
    if (!inner) return cause;
    line = *inner;
  }
}

}  // namespace headgate::replay
