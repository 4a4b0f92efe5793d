#include "headgate/config/load.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "document.hpp"
#include "headgate/base/descriptor.hpp"
#include "headgate/base/sha256.hpp"
#include "headgate/config/bounds.hpp"
#include "sections.hpp"

namespace headgate::config {
namespace {

Config read_config(const YamlNode& root, const std::string& file) {
  const Fields fields(
      Value(root, file),
      {"ports",           "decide",        "dpdk",      "workers",  "control_socket",
       "metrics",         "decision_log",  "state_dir", "tables",   "inspect",
       "trusted_proxies", "client_header", "exempt",    "deny",     "deny_files",
       "redis",           "jwt",           "plans",     "response", "rules"});
  Config config{.file = file};
  if (const auto v = fields.find("ports")) read_ports(*v, config);
  if (const auto v = fields.find("decide"); v && !v->is_off()) config.decide = read_decide(*v);
  if (const auto v = fields.find("dpdk")) config.dpdk = read_dpdk(*v);
  if (const auto v = fields.find("workers")) config.workers = read_workers(*v);
  if (const auto v = fields.find("control_socket"))
    config.control_socket = v->parsed(parse_socket_path);
  if (const auto v = fields.find("metrics"); v && !v->is_off()) config.metrics = read_metrics(*v);
  if (const auto v = fields.find("decision_log"); v && !v->is_off())
    config.decision_log = v->text();
  if (const auto v = fields.find("state_dir"); v && !v->is_off()) config.state_dir = v->path();
  if (const auto v = fields.find("tables")) config.tables = read_tables(*v);
  if (const auto v = fields.find("inspect")) config.inspect = read_inspect(*v);
  if (const auto v = fields.find("trusted_proxies")) config.trusted_proxies = read_prefix_list(*v);
  if (const auto v = fields.find("client_header")) config.client_header = v->header_name();
  if (const auto v = fields.find("exempt")) config.exempt = read_prefix_list(*v);
  if (const auto v = fields.find("deny")) config.deny = read_prefix_list(*v);
  if (const auto v = fields.find("deny_files")) {
    for (const Value& item : v->items()) config.deny_files.push_back(item.path());
  }
  if (const auto v = fields.find("redis"); v && !v->is_off()) config.redis = read_redis(*v);
  if (const auto v = fields.find("jwt"); v && !v->is_off()) config.jwt = read_jwt(*v);
  if (const auto v = fields.find("plans")) config.plans = read_plans(*v);
  if (const auto v = fields.find("response")) config.response = read_response(*v);
  if (const auto v = fields.find("rules")) read_rules(*v, config);
  std::string limits;
  for (const char* section : {"rules", "plans"}) {
    if (const auto v = fields.find(section)) limits += section + v->canonical();
  }
  config.rules_hash = base::to_hex(base::sha256(limits)).substr(0, 8);
  return config;
}

}  // namespace

std::string read_bounded_file(const std::string& path) {
  const auto refuse = [&] {
    return base::BadInput(fmt::format("{}: cannot be read: {}", path, std::strerror(errno)));
  };
  const base::Descriptor file(path == "-" ? ::dup(STDIN_FILENO)
                                          : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw refuse();
  std::string text;
  std::array<char, 64 << 10> block{};
  while (text.size() <= max_file_bytes) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size == 0) return text;
    if (size < 0 && errno != EINTR) throw refuse();
    if (size > 0) text.append(block.data(), size);
  }
  throw base::BadInput(
      fmt::format("{}: larger than the limit of {} MiB", path, max_file_bytes >> 20));
}

Config load_file(const std::string& path) {
  const Document document(read_bounded_file(path), path);
  // A file that is caught half-written must not reload as "no limits".
  if (document.root().kind == YamlNode::Kind::null) {
    throw base::BadInput(path + ":1: holds no settings; for no limits at all, write \"rules: []\"");
  }
  return read_config(document.root(), path);
}

Config load_text(std::string_view yaml, const std::string& file_name) {
  return read_config(Document(yaml, file_name).root(), file_name);
}

}  // namespace headgate::config
