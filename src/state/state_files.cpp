#include "state_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "headgate/base/bytes.hpp"
#include "headgate/base/error.hpp"

namespace headgate::state {
namespace {

constexpr std::array<char, 8> file_magic{'H', 'E', 'A', 'D', 'G', 'A', 'T', 'E'};

struct FileHeader {
  std::array<char, 8> magic = file_magic;
  uint32_t version = 0;
  uint32_t crc = 0;  ///< Of the file's name, and then its contents.
  uint64_t size = 0;
  int64_t written_us = 0;
};
static_assert(sizeof(FileHeader) == 32);

std::string last_error() { return std::generic_category().message(errno); }

uint32_t extend_crc(uint32_t crc, Bytes bytes) {
  return bytes.empty() ? crc : static_cast<uint32_t>(crc32_z(crc, bytes.data(), bytes.size()));
}

int64_t wall_clock_us() { return base::read_clocks().since_epoch() / std::chrono::microseconds(1); }

/// Throws base::BadInput.
void use_contents(const FileKind& kind, Bytes file,
                  const std::function<void(Bytes, base::Duration)>& use) {
  const auto header = base::load<FileHeader>(file.data());
  const Bytes contents = file.subspan(sizeof header);
  if (header.magic != file_magic) throw base::BadInput("it is not one of Headgate's state files");
  if (header.version != kind.version) {
    throw base::BadInput(fmt::format("it has version {}, and this release reads version {}",
                                     header.version, kind.version));
  }
  if (header.size != contents.size() || header.written_us < 0 ||
      header.crc != extend_crc(extend_crc(0, base::as_bytes(kind.name)), contents)) {
    throw base::BadInput("it is damaged");
  }
  const int64_t now_us = wall_clock_us();
  use(contents, std::chrono::microseconds(now_us - std::min(header.written_us, now_us)));
}

bool write_at(int file, Bytes bytes, size_t offset) {
  while (!bytes.empty()) {
    const ssize_t size = pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (size < 0) return false;
    bytes = bytes.subspan(size);
    offset += size;
  }
  return true;
}

}  // namespace

StateFiles::StateFiles(std::string path, base::Duration patience) : path_(std::move(path)) {
  std::error_code error;
  if (std::filesystem::create_directories(path_, error)) chmod(path_.c_str(), S_IRWXU);
  directory_ = base::Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) {
    throw base::Failure(fmt::format("state_dir: {}: {}; name a directory that this user may write",
                                    path_, error ? error.message() : last_error()));
  }
  const base::Instant deadline = std::chrono::steady_clock::now() + patience;
  while (flock(directory_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (std::chrono::steady_clock::now() >= deadline) {
      throw base::Failure(fmt::format(
          "state_dir: {}: another Headgate uses it; stop that one, or name another directory",
          path_));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

bool StateFiles::read(const FileKind& kind,
                      const std::function<void(Bytes, base::Duration)>& use) const {
  const base::Descriptor file(
      openat(directory_.get(), kind.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == ENOENT) return false;
  try {
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) throw base::BadInput(last_error());
    const size_t size = status.st_size;
    if (!S_ISREG(status.st_mode) || size < sizeof(FileHeader))
      throw base::BadInput("it is damaged");
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
    if (start == MAP_FAILED) throw base::BadInput(last_error());
    const auto unmap = [size](void* mapped) { munmap(mapped, size); };
    const std::unique_ptr<void, decltype(unmap)> mapping(start, unmap);
    // This reports a block that cannot be read, where touching it would raise SIGBUS.
    if (madvise(start, size, MADV_POPULATE_READ) != 0 && errno != EINVAL) {
      throw base::BadInput(last_error());
    }
    use_contents(kind, {static_cast<const uint8_t*>(start), size}, use);
    return true;
  } catch (const base::BadInput& error) {
    set_aside(kind, error.what());
    return false;
  }
}

size_t StateFiles::write(const FileKind& kind, const std::function<void(const Sink&)>& fill) const {
  const std::string temporary = std::string(kind.name) + ".new";
  const int directory = directory_.get();
  const auto require = [&](bool succeeded) {
    if (succeeded) return;
    const std::string cause = last_error();
    unlinkat(directory, temporary.c_str(), 0);
    throw base::Failure(fmt::format("{}/{}: cannot be written: {}", path_, kind.name, cause));
  };
  unlinkat(directory, temporary.c_str(), 0);
  const base::Descriptor file(openat(directory, temporary.c_str(),
                                     O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  require(static_cast<bool>(file));

  FileHeader header{.version = kind.version,
                    .crc = extend_crc(0, base::as_bytes(kind.name)),
                    .written_us = wall_clock_us()};
  fill([&](Bytes bytes) {
    require(write_at(file.get(), bytes, sizeof header + header.size));
    header.crc = extend_crc(header.crc, bytes);
    header.size += bytes.size();
  });
  require(write_at(file.get(), {reinterpret_cast<const uint8_t*>(&header), sizeof header}, 0));
  require(!kind.outlasts_reboot || fdatasync(file.get()) == 0);
  require(renameat(directory, temporary.c_str(), directory, kind.name) == 0);
  if (kind.outlasts_reboot) fsync(directory);
  return header.size;
}

bool StateFiles::remove(const FileKind& kind) const {
  return unlinkat(directory_.get(), kind.name, 0) == 0 || errno == ENOENT;
}

void StateFiles::set_aside(const FileKind& kind, const std::string& reason) const {
  const std::string aside = std::string(kind.name) + ".unused";
  if (renameat(directory_.get(), kind.name, directory_.get(), aside.c_str()) == 0) {
    spdlog::warn("state_dir: {}/{} is set aside as {}: {}", path_, kind.name, aside, reason);
  } else if (errno != ENOENT) {
    spdlog::warn("state_dir: {}/{} is not used: {}", path_, kind.name, reason);
  }
}

}  // namespace headgate::state
