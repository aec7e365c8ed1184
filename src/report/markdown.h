#pragma once

#include <string>
#include <string_view>

#include "model/report.h"

namespace metric_bisect {

// Short enough to paste in a forum. `path` is where the JSON report is.
std::string to_markdown(const Report& report, const std::string& path);

// Users' text goes in a fence that it cannot close. The text ends with a newline.
std::string fenced(const std::string& text, std::string_view language = "text");

}  // namespace metric_bisect
