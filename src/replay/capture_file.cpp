#include "capture_file.hpp"

#include <fmt/core.h>
#include <pcap/pcap.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <new>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

/// The start of 2200. 64 bits of nanoseconds end in 2262.
constexpr int64_t max_unix_seconds = 7'258'118'400;

ssize_t read_for_stdio(void* input, char* into, size_t size) {
  return static_cast<Input*>(input)->read({into, size});
}

}  // namespace

CaptureFile::CaptureFile(Input input) : input_(std::move(input)), handle_(nullptr, pcap_close) {
  FILE* stream = ::fopencookie(&input_, "r", {.read = read_for_stdio});
  if (stream == nullptr) throw std::bad_alloc();
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  handle_.reset(
      pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data()));
  if (!handle_) {
    std::fclose(stream);  // Otherwise pcap_close() does.
    throw base::BadInput(fmt::format("{}: not a readable capture: {}; check it with capinfos",
                                     input_.name(), base::printable(error.data())));
  }
}

int CaptureFile::link_type() const { return pcap_datalink(handle_.get()); }

std::optional<CapturedPacket> CaptureFile::next() {
  pcap_pkthdr* header = nullptr;
  const uint8_t* bytes = nullptr;
  const int result = pcap_next_ex(handle_.get(), &header, &bytes);
  if (result == PCAP_ERROR) damage_ = base::printable(pcap_geterr(handle_.get()));
  if (result != 1 && !input_.damage().empty()) damage_ = input_.damage();
  if (result != 1) return std::nullopt;
  return CapturedPacket{
      std::chrono::seconds(std::clamp<int64_t>(header->ts.tv_sec, 0, max_unix_seconds)) +
          base::Duration(std::clamp<int64_t>(header->ts.tv_usec, 0, 999'999'999)),
      {bytes, header->caplen},
      header->len - std::min(header->len, header->caplen)};
}

}  // namespace headgate::replay
