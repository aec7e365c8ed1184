#pragma once

#include "diagnosis/prober.h"

namespace metric_bisect {

// One probe of all the report's metrics, or --repeat of them. It narrows nothing and runs no control.
void check(Prober& prober, const RuleBase& rules);

}  // namespace metric_bisect
