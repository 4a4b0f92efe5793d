#include "input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "headgate/base/ascii.hpp"
#include "headgate/base/error.hpp"

namespace headgate::replay {
namespace {

using namespace std::string_view_literals;

constexpr size_t magic_bytes = 8;

/// pcap with microseconds, with nanoseconds and "modified", in both byte orders, and pcapng.
constexpr std::array capture_magics{
    "\xd4\xc3\xb2\xa1"sv, "\xa1\xb2\xc3\xd4"sv, "\x4d\x3c\xb2\xa1"sv, "\xa1\xb2\x3c\x4d"sv,
    "\x34\xcd\xb2\xa1"sv, "\xa1\xb2\xcd\x34"sv, "\n\r\r\n"sv};

struct Wrapping {
  std::string_view magic;
  std::string_view name;
  std::string_view unwrap;
};

constexpr std::array<Wrapping, 8> wrappings{{
    {"\x1f\x8b", "compressed with gzip", "zcat"},
    {"BZh", "compressed with bzip2", "bzcat"},
    {"\xfd\x37zXZ", "compressed with xz", "xzcat"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"},
    {"\x04\x22\x4d\x18", "compressed with lz4", "lz4cat"},
    {"PK\x03\x04", "a zip archive", "unzip -p"},
    {"\xff\xfe", "UTF-16 text", "iconv -f UTF-16 -t UTF-8"},
    {"\xfe\xff", "UTF-16 text", "iconv -f UTF-16 -t UTF-8"},
}};

Report::Format format_of(std::string_view head, const std::string& name) {
  for (const std::string_view magic : capture_magics) {
    if (head.starts_with(magic)) return Report::Format::capture;
  }
  for (const Wrapping& wrapping : wrappings) {
    if (head.starts_with(wrapping.magic)) {
      throw base::BadInput(fmt::format("{}: it is {}; use: {} FILE | headgate replay -c CONFIG -",
                                       name, wrapping.name, wrapping.unwrap));
    }
  }
  return Report::Format::access_log;
}

/// Not /tmp, which is often memory.
std::string temporary_folder() {
  const char* chosen = std::getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
}

[[noreturn]] void fail_to_copy() {
  const char* cause = std::strerror(errno);
  throw base::Failure(fmt::format(
      "{}: cannot keep a copy of the piped log: {}; set TMPDIR, or give the log as a file",
      base::printable(temporary_folder()), cause));
}

base::Descriptor make_temporary_file() {
  std::string path = temporary_folder() + "/headgate-replay-XXXXXX";
  base::Descriptor file(::mkstemp(path.data()));
  if (!file) fail_to_copy();
  ::unlink(path.c_str());
  return file;
}

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : base::printable(path)),
      source_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status{};
  if (!source_ || ::fstat(source_.get(), &status) != 0) fail_to_read();
  if (S_ISREG(status.st_mode)) {
    start_ = ::lseek(source_.get(), 0, SEEK_CUR);
    size_ = status.st_size - start_;
  }
  std::array<char, magic_bytes> bytes;
  while (const size_t got = read_source(std::span(bytes).subspan(head_.size()))) {
    head_.append(bytes.data() + head_.size(), got);
    if (head_.size() == magic_bytes) break;
  }
  format_ = format_of(head_, name_);
}

bool Input::is_same_file(const std::string& path) const {
  struct stat own{};
  struct stat other{};
  return ::fstat(source_.get(), &own) == 0 && ::stat(path.c_str(), &other) == 0 &&
         S_ISREG(own.st_mode) && own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

size_t Input::read(std::span<char> into) {
  const size_t got = position_ < head_.size() ? head_.copy(into.data(), into.size(), position_)
                                              : read_source(into);
  position_ += got;
  return got;
}

size_t Input::read_at(uint64_t offset, std::span<char> into) {
  if (size_ == 0) copy_until(offset + into.size());
  const int file = size_ == 0 ? copy_.get() : source_.get();
  if (size_ != 0) offset += start_;
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t got = ::pread(file, into.data() + filled, into.size() - filled, offset + filled);
    if (got < 0) fail_to_read();
    if (got == 0) break;
    filled += got;
  }
  return filled;
}

size_t Input::read_source(std::span<char> into) {
  if (at_end_) return 0;
  const ssize_t got = ::read(source_.get(), into.data(), into.size());
  if (got < 0) fail_to_read();
  at_end_ = got == 0;
  return got;
}

void Input::copy_until(uint64_t end) {
  if (!copy_) copy_ = make_temporary_file();
  std::array<char, 64 << 10> bytes;
  while (position_ < end) {
    std::span<const char> rest(bytes.data(), read(bytes));
    if (rest.empty()) return;
    while (!rest.empty()) {
      const ssize_t written = ::write(copy_.get(), rest.data(), rest.size());
      if (written < 0) fail_to_copy();
      rest = rest.subspan(written);
    }
  }
}

void Input::fail_to_read() const {
  throw base::BadInput(fmt::format(
      "{}: cannot read it: {}; give a capture or an access log, or - for standard input", name_,
      std::strerror(errno)));
}

}  // namespace headgate::replay
