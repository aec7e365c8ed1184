#pragma once

#include <vector>

#include "search/ledger.h"
#include "search/strategies/hints.h"

namespace metric_bisect {

// Does away with small groups, by finding room for all their metrics in others. Every group still succeeds.
void dissolve_small_groups(Ledger& ledger, const Hints& hints, std::vector<MetricSet>& groups);

}  // namespace metric_bisect
