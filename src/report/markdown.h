#pragma once

#include <string>

#include "model/report.h"

namespace metric_bisect {

// Short enough to paste in a forum. `path` is where the JSON report is.
std::string to_markdown(const Report& report, const std::string& path);

}  // namespace metric_bisect
