#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "request_set.hpp"

// Spells values and sets of requests in the configuration's YAML.
namespace headgate::import {

/// Lines of YAML, without the indentation of their parent.
using Lines = std::vector<std::string>;

/// `text` is printable ASCII.
std::string yaml_scalar(std::string_view text);
/// Any text, on one line.
std::string yaml_quoted(const std::string& text);
bool survives_yaml(const std::string& text);

/// A location is compared with the decoded path, and `path` is decoded once when it is loaded.
std::string path_spelling(std::string_view path);

/// Each adds nothing for an empty value.
void add_list(Lines& lines, std::string_view key, const std::vector<std::string>& values);
void add_mapping(Lines& lines, std::string_view key, const Lines& inner);
void add_item(Lines& list, const Lines& item);

/// A rule's `match` and `except`.
void add_requests(Lines& lines, RequestSet requests);

}  // namespace headgate::import
