#pragma once

#include "model/report.h"
#include "report/page_template.h"

namespace metric_bisect {

// A table of which units conflict. Empty where none do.
Html conflict_map(const Report& report);

}  // namespace metric_bisect
