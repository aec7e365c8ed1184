// The phases of diagnose and group, in their order: configuration, the controls, and the search.
#pragma once

#include "diagnose/metrics/stages.h"

namespace metric_bisect {

// Whatever stops it, the answer has what was proved until then.
Answer find_cause(const Inquiry& inquiry, const Request& request);

}  // namespace metric_bisect
