#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headgate/import/nginx.hpp"

namespace headgate::import {

/// One statement of nginx's language: `name arguments;` or `name arguments { block }`.
struct Directive {
  std::shared_ptr<const std::string> file;
  int line = 0;
  std::string name;
  std::vector<std::string> arguments;
  bool has_block = false;
  std::vector<Directive> block;

  [[nodiscard]] std::string place() const;
  [[nodiscard]] bool has_argument(std::string_view word) const;
  /// The first directive of this name in the block, or null.
  [[nodiscard]] const Directive* find(std::string_view inner) const;
  /// These throw base::BadInput.
  [[nodiscard]] const std::string& argument(size_t index) const;
  [[noreturn]] void fail(std::string_view cause) const;
};

/// The whole configuration as one block. Each `include` is replaced by what it names; one that
/// names no readable file stays.
Directive parse_nginx(std::string_view text, const std::string& file_name, Includes includes);

}  // namespace headgate::import
