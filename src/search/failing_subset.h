// The search, for the options of a command and the kernels of a program.
#pragma once

#include <functional>

#include "model/item.h"
#include "model/metric_set.h"

namespace metric_bisect {

// Runs a probe with the items at these positions, and says whether the failure showed.
using SubsetTest = std::function<bool(const MetricSet&)>;

// A set that shows the failure, and no longer does with any one member taken out. Empty if all the items
// together do not show it. `suspects` are tried first. Throws Stopped.
MetricSet minimal_failing_subset(const Items& items, const SubsetTest& fails, bool all_are_known_to_fail,
                                 const MetricSet& suspects = {});

}  // namespace metric_bisect
