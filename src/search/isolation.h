// Finds a metric that makes every set "cannot tell", so that it can be left out and hide nothing else.
#pragma once

#include <optional>

#include "search/ledger.h"

namespace metric_bisect {

// Looks in the sets that could not tell so far, among those that are within `metrics`. The metric that it
// gives cannot tell alone, nor beside a set that succeeds.
std::optional<Metric> isolate_untold(Ledger& ledger, const MetricSet& metrics);

}  // namespace metric_bisect
