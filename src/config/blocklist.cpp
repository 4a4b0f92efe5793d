#include "headgate/config/blocklist.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "headgate/base/ascii.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/base/error.hpp"

namespace headgate::config {
namespace {

constexpr size_t max_lines_reported = 10;
constexpr size_t max_line_shown = 60;

/// Takes a line off `text`, and its LF, CRLF or CR.
std::string_view take_list_line(std::string_view& text) {
  const auto end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

/// The part of a line that names addresses. Empty for a comment.
std::string_view entry_in(std::string_view line) {
  // Files that were joined may have one in the middle.
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  line = base::trim(line);
  if (!line.starts_with('{') || !line.ends_with('}')) {
    const auto comment = std::ranges::find_if(line, [](char c) { return c == '#' || c == ';'; });
    return base::trim({line.begin(), comment});
  }
  // Spamhaus also publishes an object a line, {"cidr":"192.0.2.0/24",...}, and one of metadata.
  constexpr std::string_view field = R"("cidr")";
  const size_t name = line.find(field);
  if (name == line.npos) return line.find(R"("metadata")") != line.npos ? "" : line;
  const size_t quote = line.find('"', name + field.size());
  if (quote == line.npos) return line;
  const std::string_view value = line.substr(quote + 1, line.find('"', quote + 1) - quote - 1);
  return value.empty() ? line : value;
}

/// "FIRST-LAST", as the fewest prefixes.
bool append_range(std::string_view entry, std::vector<base::Prefix>& prefixes) {
  const size_t dash = entry.find('-');
  if (dash == entry.npos) return false;
  const auto first = base::parse_address(base::trim(entry.substr(0, dash)));
  const auto last = base::parse_address(base::trim(entry.substr(dash + 1)));
  if (!first || !last || !first->is_v4() || !last->is_v4() || *last < *first) return false;
  for (uint64_t at = first->low; at <= last->low;) {
    unsigned host_bits = 32;
    while (at % (1ULL << host_bits) != 0 || at + (1ULL << host_bits) - 1 > last->low) --host_bits;
    prefixes.push_back({{0, at}, static_cast<uint8_t>(128 - host_bits)});
    at += 1ULL << host_bits;
  }
  return true;
}

/// 192.0.2.0/2 is more likely the start of 192.0.2.0/24 than a quarter of the Internet.
bool has_host_bits(std::string_view entry, const base::Prefix& prefix) {
  return base::parse_address(entry.substr(0, entry.find('/'))) != prefix.address;
}

}  // namespace

Blocklist parse_blocklist(std::string_view text, const std::string& path) {
  if (text.find('\0') != text.npos) {
    throw base::BadInput(path + ": not plain text; unpack it, or save it as UTF-8");
  }
  Blocklist list{.ends_in_newline = text.ends_with('\n') || text.ends_with('\r')};
  size_t good = 0;
  size_t bad = 0;
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view entry = entry_in(take_list_line(text));
    if (entry.empty()) continue;
    const auto prefix = base::parse_prefix(entry);
    if (prefix) list.prefixes.push_back(*prefix);
    const bool understood = prefix || append_range(entry, list.prefixes);
    const auto quoted = [&] {
      return fmt::format("{}:{}: \"{}\"", path, number,
                         base::printable(entry.substr(0, max_line_shown)));
    };
    if (text.empty() && !list.ends_in_newline &&
        (!understood || (prefix && has_host_bits(entry, *prefix)))) {
      throw base::BadInput(quoted() + ": the file seems cut off; if not, end it with a newline");
    }
    if (understood) {
      ++good;
    } else if (++bad <= max_lines_reported) {
      list.warnings.push_back(quoted() + ": not an address or prefix, so the line is left out");
    }
    if (list.prefixes.size() > max_blocklist_entries) {
      throw base::BadInput(
          fmt::format("{}: more than the limit of {} entries", path, max_blocklist_entries));
    }
  }
  if (good == 0 && bad == 0) throw base::BadInput(path + ": holds no addresses");
  if (good == 0 || (bad > good && bad > max_lines_reported)) {
    throw base::BadInput(fmt::format("{}; so are {} of {} lines, and this is no blocklist",
                                     list.warnings.front(), bad, good + bad));
  }
  if (bad > max_lines_reported) {
    list.warnings.push_back(
        fmt::format("{}: {} more lines are left out", path, bad - max_lines_reported));
  }
  std::ranges::sort(list.prefixes);
  list.prefixes.erase(std::unique(list.prefixes.begin(), list.prefixes.end()), list.prefixes.end());
  return list;
}

Blocklist read_blocklist(const std::string& path) {
  const auto unreadable = [&] {
    return base::BadInput(fmt::format("{}: cannot be read: {}", path, std::strerror(errno)));
  };
  const base::Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw unreadable();
  if (!S_ISREG(status.st_mode)) throw base::BadInput(path + ": not a regular file");
  if (static_cast<size_t>(status.st_size) > max_blocklist_bytes) {
    throw base::BadInput(
        fmt::format("{}: larger than the limit of {} MiB", path, max_blocklist_bytes >> 20));
  }
  std::string text(status.st_size, '\0');
  for (size_t done = 0; done < text.size();) {
    const ssize_t size = ::read(file.get(), &text[done], text.size() - done);
    if (size < 0) throw unreadable();
    if (size == 0) throw base::BadInput(path + ": shrank while it was read");
    done += size;
  }
  return parse_blocklist(text, path);
}

std::optional<std::string> proxy_warning(const Blocklist& list, const std::string& path,
                                         const Config& config) {
  for (const auto* proxies : {&config.trusted_proxies, &config.inspect.balancers}) {
    for (const base::Prefix& proxy : *proxies) {
      const auto inside = std::ranges::lower_bound(list.prefixes, proxy);
      std::optional<base::Prefix> entry;
      if (inside != list.prefixes.end() && proxy.contains(inside->address)) entry = *inside;
      for (uint8_t bits = proxy.address.is_v4() ? 96 : 0; bits < proxy.bits; ++bits) {
        const base::Prefix around{proxy.address.masked(bits), bits};
        if (std::ranges::binary_search(list.prefixes, around)) entry = around;
      }
      if (!entry) continue;
      return fmt::format(
          "{}: {} overlaps {} of {}, which is not denied; the rest of it is", path,
          base::to_string(*entry), base::to_string(proxy),
          proxies == &config.trusted_proxies ? "trusted_proxies" : "inspect.balancers");
    }
  }
  return std::nullopt;
}

std::vector<base::Prefix> read_deny_files(const Config& config,
                                          std::vector<std::string>& warnings) {
  std::vector<base::Prefix> all;
  for (const std::string& path : config.deny_files) {
    try {
      const Blocklist list = read_blocklist(path);
      all.insert(all.end(), list.prefixes.begin(), list.prefixes.end());
      warnings.insert(warnings.end(), list.warnings.begin(), list.warnings.end());
      if (auto warning = proxy_warning(list, path, config)) warnings.push_back(*std::move(warning));
    } catch (const base::BadInput& error) {
      warnings.push_back(fmt::format("{}; it denies nobody", error.what()));
    }
  }
  return all;
}

}  // namespace headgate::config
