// The HTML page's two pictures. Each is empty where it would show nothing.
#pragma once

#include <string>
#include <string_view>

#include "model/report.h"

namespace metric_bisect {

std::string escape_html(std::string_view text);

// A table of which units conflict.
std::string conflict_map(const Report& report);
// A row for each probe, with a mark for each metric in it. A row opens to show its names.
std::string probe_picture(const Report& report);

}  // namespace metric_bisect
