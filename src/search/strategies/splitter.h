#pragma once

#include <optional>

#include "search/faults.h"
#include "search/ledger.h"
#include "search/strategies/hints.h"

namespace metric_bisect {

// Finds the faults among `metrics`, and splits those that succeed alone into as few groups as the faults
// allow. Each group succeeded as it stands. Nothing where only packing will do: the conflicts are large, many
// or unproved.
std::optional<std::vector<MetricSet>> split_by_conflicts(Ledger& ledger, const Hints& hints,
                                                         const MetricSet& metrics, Faults& faults);

}  // namespace metric_bisect
