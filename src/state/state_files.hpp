#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "headgate/base/descriptor.hpp"
#include "headgate/base/time.hpp"

namespace headgate::state {

using Bytes = std::span<const uint8_t>;
using Sink = std::function<void(Bytes)>;

/// One kind of file in the state directory. docs/storage.md describes them.
struct FileKind {
  const char* name;
  uint32_t version;
  bool outlasts_reboot = true;  ///< Only then is it worth waiting for the disk.
};

/// The state directory: files with a version and a checksum, private to the user, replaced
/// atomically. Different threads may work on different files.
class StateFiles {
 public:
  /// Makes the directory if need be, and locks it. Throws base::Failure if it cannot, or if another
  /// process does not let go of it within `patience`.
  StateFiles(std::string path, base::Duration patience);

  /// Gives `use` the contents and how long ago they were written. A file that is damaged, of
  /// another version, or for which `use` throws base::BadInput is set aside with a warning. True if
  /// used.
  bool read(const FileKind& kind, const std::function<void(Bytes, base::Duration age)>& use) const;

  /// Replaces the file with what `fill` gives its sink, and returns the size of that. Throws
  /// base::Failure, and then leaves the old file as it was.
  size_t write(const FileKind& kind, const std::function<void(const Sink&)>& fill) const;

  /// False if it is still there.
  [[nodiscard]] bool remove(const FileKind& kind) const;
  /// Does nothing if there is no such file.
  void set_aside(const FileKind& kind, const std::string& reason) const;

 private:
  std::string path_;
  base::Descriptor directory_;
};

}  // namespace headgate::state
