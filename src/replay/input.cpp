#include "input.hpp"

#include <archive.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <new>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

using namespace std::string_view_literals;

constexpr size_t chunk_bytes = 64 << 10;

/// pcap with microseconds, with nanoseconds and "modified", in both byte orders, and pcapng.
constexpr std::array capture_magics{
    "\xd4\xc3\xb2\xa1"sv, "\xa1\xb2\xc3\xd4"sv, "\x4d\x3c\xb2\xa1"sv, "\xa1\xb2\x3c\x4d"sv,
    "\x34\xcd\xb2\xa1"sv, "\xa1\xb2\xcd\x34"sv, "\n\r\r\n"sv};

struct Wrapping {
  size_t at;
  std::string_view magic;
  std::string_view name;
  std::string_view unwrap;
};

constexpr std::array<Wrapping, 4> wrappings{{
    {0, "PK\x03\x04", "a zip archive", "unzip -p"},
    {257, "ustar\0"sv, "a tar archive", "tar -xOf"},
    {0, "\xff\xfe", "UTF-16 text", "iconv -f UTF-16 -t UTF-8"},
    {0, "\xfe\xff", "UTF-16 text", "iconv -f UTF-16 -t UTF-8"},
}};

Report::Format format_of(std::string_view head, const std::string& name) {
  for (const std::string_view magic : capture_magics) {
    if (head.starts_with(magic)) return Report::Format::capture;
  }
  for (const Wrapping& wrapping : wrappings) {
    if (head.size() >= wrapping.at && head.substr(wrapping.at).starts_with(wrapping.magic)) {
      throw base::BadInput(fmt::format("{}: it is {}; use: {} FILE | headgate replay -c CONFIG -",
                                       name, wrapping.name, wrapping.unwrap));
    }
  }
  return Report::Format::access_log;
}

base::BadInput unreadable_input(const std::string& name, std::string_view cause) {
  return base::BadInput(fmt::format(
      "{}: cannot read it: {}; give a capture or an access log, or - for standard input", name,
      cause));
}

std::string error_of(archive* stream) {
  const char* text = archive_error_string(stream);
  return base::printable(text != nullptr ? text : "it is cut short");
}

}  // namespace

Input::Input(const std::string& path)
    : name_(input_name(path)),
      file_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)),
      stream_(nullptr, archive_read_free) {
  struct stat status{};
  if (!file_ || ::fstat(file_.get(), &status) != 0)
    throw unreadable_input(name_, std::strerror(errno));
  if (S_ISDIR(status.st_mode)) throw unreadable_input(name_, std::strerror(EISDIR));
  if (S_ISREG(status.st_mode)) {
    start_ = ::lseek(file_.get(), 0, SEEK_CUR);
    size_ = status.st_size - start_;
  }
  stream_.reset(archive_read_new());
  if (!stream_) throw std::bad_alloc();
  // Not every filter: libarchive runs other programs for some.
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                             archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                             archive_read_support_filter_lz4, archive_read_support_format_raw,
                             archive_read_support_format_empty}) {
    support(stream_.get());
  }
  archive_entry* entry = nullptr;
  int result = archive_read_open_fd(stream_.get(), file_.get(), chunk_bytes);
  if (result == ARCHIVE_OK) result = archive_read_next_header(stream_.get(), &entry);
  at_end_ = result == ARCHIVE_EOF;
  if (result != ARCHIVE_OK && !at_end_) throw unreadable_input(name_, error_of(stream_.get()));
  next_chunk();
  format_ = format_of(chunk_, name_);
}

uint64_t Input::position() const { return archive_filter_bytes(stream_.get(), -1); }

size_t Input::read(std::span<char> into) {
  size_t filled = 0;
  while (filled < into.size() && !chunk_.empty()) {
    const size_t size = chunk_.copy(into.data() + filled, into.size() - filled);
    filled += size;
    chunk_.remove_prefix(size);
    next_chunk();
  }
  return filled;
}

bool Input::can_be_read_again() const {
  return size_ > 0 && archive_filter_count(stream_.get()) == 1;
}

void Input::next_chunk() {
  while (chunk_.empty() && !at_end_) {
    const void* bytes = nullptr;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = archive_read_data_block(stream_.get(), &bytes, &size, &offset);
    at_end_ = result != ARCHIVE_OK;
    if (!at_end_) chunk_ = {static_cast<const char*>(bytes), size};
    if (at_end_ && result != ARCHIVE_EOF) damage_ = error_of(stream_.get());
  }
}

std::string input_name(const std::string& path) {
  return path == "-" ? "standard input" : base::printable(path);
}

bool is_same_file(const std::string& input_path, const std::string& other_path) {
  struct stat input{};
  struct stat other{};
  const int result =
      input_path == "-" ? ::fstat(STDIN_FILENO, &input) : ::stat(input_path.c_str(), &input);
  return result == 0 && ::stat(other_path.c_str(), &other) == 0 && S_ISREG(input.st_mode) &&
         input.st_dev == other.st_dev && input.st_ino == other.st_ino;
}

}  // namespace headgate::replay
