#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "headgate/import/nginx.hpp"

namespace headgate::import {

/// With the zones a, b and c defined on line 1, and `http` from line 2 on.
inline std::string translate(const std::string& http, Includes includes = Includes::none) {
  std::string text = "http {";
  for (const std::string zone : {"a", "b", "c"})
    text += "limit_req_zone $binary_remote_addr zone=" + zone + ":1m rate=30r/s;";
  return from_nginx(text + '\n' + http + "\n}", "n.conf", includes).yaml;
}

/// Each run of blanks and line ends becomes one blank.
inline std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char c : text) {
    if (c != ' ' && c != '\n') {
      line += c;
    } else if (!line.ends_with(' ')) {
      line += ' ';
    }
  }
  return line;
}

/// A part that starts with "!" must be absent.
inline void expect_parts(const std::string& yaml, std::initializer_list<std::string_view> parts) {
  const std::string line = on_one_line(yaml);
  for (const std::string_view part : parts) {
    const bool wanted = !part.starts_with('!');
    EXPECT_EQ(line.find(part.substr(wanted ? 0 : 1)) != line.npos, wanted) << part << '\n' << yaml;
  }
}

}  // namespace headgate::import
