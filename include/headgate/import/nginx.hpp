#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace headgate::import {

struct Imported {
  /// A valid configuration. Its opening comment grades each directive, with file and line.
  std::string yaml;
  size_t exact = 0;
  size_t approximate = 0;
  size_t not_supported = 0;
  /// The opening comment gives lines for nginx, because the wire does not show what nginx sees.
  bool nginx_must_ask = false;
};

/// Where `include` and error pages are read. The output of `nginx -T` is always searched in place
/// of the disk.
enum class Includes : uint8_t { from_disk, none };

/// Translates the limits of an nginx configuration, of a part of one, or of the output of
/// `nginx -T`. Includes are relative to the folder of `file_name`. Throws base::BadInput.
Imported from_nginx(std::string_view text, const std::string& file_name,
                    Includes includes = Includes::from_disk);

}  // namespace headgate::import
