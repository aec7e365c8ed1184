// Lays text out for a screen of some width.
#pragma once

#include <string>
#include <string_view>

namespace metric_bisect {

struct Screen {
  std::size_t width = 110;
  bool has_colour = false;
};

enum class Colour { strong, good, bad, command };

// Breaks at spaces, but never inside backquotes or next to an option. What has no such place runs over the
// width. The first line is taken to start at column `indent`, and the others are indented to it.
std::string wrapped(std::string_view line, std::size_t indent, std::size_t width);
// Give it only text that has been made printable.
std::string coloured(const std::string& text, Colour colour, const Screen& screen);

}  // namespace metric_bisect
