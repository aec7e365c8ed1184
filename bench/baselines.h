// Three known searches for one minimal failing set. Each takes a list that fails.
#pragma once

#include <functional>

#include "model/metric_set.h"

namespace metric_bisect::baselines {

using Fails = std::function<bool(const MetricSet&)>;

// Zeller and Hildebrandt, 2002.
MetricSet ddmin(MetricSet failing, const Fails& fails);
// Junker, 2004.
MetricSet quickxplain(const MetricSet& failing, const Fails& fails);
// Bisects for the shortest failing prefix, a member at a time.
MetricSet shortest_prefix(MetricSet failing, const Fails& fails);

}  // namespace metric_bisect::baselines
