#pragma once

#include <string>

#include "model/report.h"

namespace metric_bisect {

// Short enough to paste in a forum.
std::string to_markdown(const Report& report);

}  // namespace metric_bisect
