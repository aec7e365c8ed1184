#pragma once

#include <string>

#include "model/report.h"

namespace metric_bisect {

// One file that uses no network. `path` is where the JSON report is.
std::string to_html(const Report& report, const std::string& path);

}  // namespace metric_bisect
