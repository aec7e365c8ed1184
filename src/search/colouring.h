#pragma once

#include <optional>
#include <vector>

#include "search/faults.h"

namespace metric_bisect {

// Splits the members of the conflicts into the fewest groups of which none holds a whole conflict. No plan
// can have fewer. Each member stays in its `preferred` group where it can, pivots giving way first. Nothing
// if the exact answer takes too long to find.
std::optional<std::vector<MetricSet>> separate(const std::vector<Fault>& conflicts,
                                               const std::vector<std::size_t>& preferred);

}  // namespace metric_bisect
