#pragma once

#include <string>

#include "model/report.h"

namespace metric_bisect {

// One file that uses no network. `path` is where the JSON report is, and the page carries `json` for the
// reader to save.
std::string to_html(const Report& report, const std::string& path, const std::string& json);

}  // namespace metric_bisect
