#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/base/address.hpp"
#include "headgate/config/config.hpp"

// The files that `deny_files` names.
namespace headgate::config {

constexpr size_t max_blocklist_bytes = 256 << 20;
constexpr size_t max_blocklist_entries = 4'000'000;

struct Blocklist {
  std::vector<base::Prefix> prefixes;  ///< In order, each once.
  std::vector<std::string> warnings;   ///< "FILE:LINE: ..." for the first few lines left out.
  bool ends_in_newline = true;
};

/// Leaves out lines that it cannot read. Throws base::BadInput if the file as a whole is of no use:
/// unreadable, too large, without entries, mostly something else, or cut off within a line.
Blocklist read_blocklist(const std::string& path);
Blocklist parse_blocklist(std::string_view text, const std::string& path);

/// Says so if an entry covers a trusted proxy or a balancer, which a blocklist never shuts out.
std::optional<std::string> proxy_warning(const Blocklist& list, const std::string& path,
                                         const Config& config);

/// All of `deny_files`, read once. What is wrong with them is added to `warnings`.
std::vector<base::Prefix> read_deny_files(const Config& config, std::vector<std::string>& warnings);

}  // namespace headgate::config
