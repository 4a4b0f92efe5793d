#include "eal.hpp"

#include <fmt/format.h>
#include <glob.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_hypervisor.h>
#include <rte_log.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include <mutex>
#include <utility>
#include <vector>

#include "affinity.hpp"
#include "headgate/base/error.hpp"

namespace headgate::dpdk {
namespace {

/// The lines that the libraries print.
struct Transcript {
  static constexpr size_t kept_lines = 2;
  static constexpr size_t max_line_bytes = 160;

  std::mutex mutex;
  std::string line;
  std::vector<std::string> kept;
  bool logging = false;
  bool usage_began = false;  // The EAL follows a bad option with pages of help.

  void add(std::string_view text) {
    const std::scoped_lock lock(mutex);
    for (const char byte : text) {
      if (byte == '\n') {
        end_line();
      } else if (byte >= ' ' && line.size() < max_line_bytes) {
        line += byte;
      }
    }
  }

  void end_line() {
    if (line.empty()) return;
    if (logging) spdlog::warn("dpdk: {}", line);
    usage_began |= line.starts_with("Usage:");
    if (kept.size() < kept_lines && !usage_began) kept.push_back(line);
    line.clear();
  }
};

Transcript& transcript() {
  static auto* const only = new Transcript;  // DPDK's threads outlive static destructors.
  return *only;
}

FILE* transcript_stream() {
  static FILE* const stream = [] {
    const auto write = [](void*, const char* text, size_t size) {
      transcript().add({text, size});
      return static_cast<ssize_t>(size);
    };
    FILE* opened = fopencookie(nullptr, "w", {.write = write});
    setvbuf(opened, nullptr, _IONBF, 0);
    return opened;
  }();
  return stream;
}

void set_logging(bool on) {
  const std::scoped_lock lock(transcript().mutex);
  transcript().logging = on;
}

/// On Hyper-V this driver, where it is installed, takes over interfaces that nobody named.
bool netvsc_would_intrude() {
  if (rte_hypervisor_get() != RTE_HYPERVISOR_HYPERV) return false;
  glob_t found{};
  const bool installed =
      glob(RTE_EAL_PMD_PATH "/librte_net_vdev_netvsc.so*", 0, nullptr, &found) == 0;
  globfree(&found);
  return installed;
}

std::vector<std::string> eal_arguments(const config::Config& config, const MemoryPlan& memory) {
  // No files and no sockets of DPDK's: instances share nothing, and a crash leaves nothing behind.
  std::vector<std::string> words{"headgate", "--no-telemetry", "--log-level=warning"};
  // The one lcore is this thread. Workers are threads of our own, and register themselves.
  words.push_back(fmt::format("--lcores=0@({})", fmt::join(thread_cpus(), ",")));
  if (memory.hugepages) {
    words.emplace_back("--in-memory");
  } else {
    // Pages of this heap that the pool does not use are never touched.
    words.insert(words.end(),
                 {"--no-shconf", "--no-huge", "-m", std::to_string(memory.bytes() >> 20)});
  }
  bool any_pci = false;
  for (const config::Port* port : {&config.ports->outside, &config.ports->inside}) {
    if (port->kind != config::Port::Kind::pci) continue;
    words.insert(words.end(), {"-a", port->name});
    any_pci = true;
  }
  if (!any_pci) words.emplace_back("--no-pci");
  if (netvsc_would_intrude()) words.emplace_back("--vdev=net_vdev_netvsc,ignore=1");
  words.insert(words.end(), config.dpdk.eal_args.begin(), config.dpdk.eal_args.end());
  return words;
}

}  // namespace

// In glibc the standard streams are plain variables. The logger holds its own pointer, so what
// other threads log meanwhile is not caught, as it would be by redirecting the descriptors.
CapturedOutput::CapturedOutput(bool verbose)
    : stdout_(std::exchange(stdout, transcript_stream())),
      stderr_(std::exchange(stderr, transcript_stream())) {
  set_logging(verbose);
  rte_openlog_stream(transcript_stream());
}

CapturedOutput::~CapturedOutput() {
  stdout = stdout_;
  stderr = stderr_;
  set_logging(true);
}

std::string CapturedOutput::cause(int error) {
  const std::scoped_lock lock(transcript().mutex);
  const auto lines = std::exchange(transcript().kept, {});
  if (lines.empty()) return rte_strerror(std::abs(error));
  std::string text = fmt::format("{}", fmt::join(lines, " "));
  if (text.ends_with('.')) text.pop_back();
  return text;
}

void start_eal(const config::Config& config, const MemoryPlan& memory) {
  static std::vector<std::string> words;  // DPDK keeps pointers into them.
  words = eal_arguments(config, memory);
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  const KeepAffinity keep;
  if (rte_eal_init(static_cast<int>(words.size()), argv.data()) < 0) {
    throw base::Failure(fmt::format(
        "{}: DPDK did not start: {}; {}", config.file, CapturedOutput::cause(rte_errno),
        config.dpdk.eal_args.empty() ? "try `headgate doctor`" : "check dpdk.eal_args"));
  }
}

}  // namespace headgate::dpdk
