#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "text.hpp"

namespace headgate::ctl {

enum class Ink : uint8_t { plain, heading, good, warning, bad, neutral };

/// Text at a place on the screen. It never runs past the right edge.
struct Stroke {
  size_t row = 0;
  size_t column = 0;
  Ink ink = Ink::plain;
  std::string text;
};

struct Screen {
  size_t rows = 24;
  size_t columns = 80;
  bool unicode = false;
};

/// The last `width` values, the newest at the right, scaled to the largest of them.
std::string sparkline(const std::deque<double>& values, size_t width, bool unicode);

/// What `top` shows, apart from the terminal that it is shown on.
class TopView {
 public:
  /// Takes the results of the commands `stats` and `top`.
  void update(Json stats, Json clients);
  /// Shown above the last figures, until the next update.
  void set_error(std::string error) { error_ = std::move(error); }

  /// After the first update.
  [[nodiscard]] std::vector<Stroke> draw(const Screen& screen) const;

 private:
  Json before_;
  Json stats_;
  Json clients_;
  std::map<std::string, std::deque<double>> rates_;
  std::string error_;
};

}  // namespace headgate::ctl
