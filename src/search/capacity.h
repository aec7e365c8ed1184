// Tells a limit on a set's size from a conflict among particular metrics.
#pragma once

#include "search/faults.h"
#include "search/ledger.h"

namespace metric_bisect {

struct CapacityTrial {
  bool holds = false;
  MetricSet smaller_failure;  // a sample below the supposed limit that failed the same way
};

// Samples sets from `pool`. The limit holds if those of `size` show the signature, and those of one fewer
// succeed.
CapacityTrial try_capacity(Ledger& ledger, const MetricSet& pool, std::size_t size,
                           const Signature& signature);

// A capacity is claimed only while no set of that size has failed, and no larger one has succeeded.
void drop_contradicted_capacities(Ledger& ledger, Faults& faults);

// As few groups as the capacity allows, whose sizes differ by one at most.
std::vector<MetricSet> split_evenly(const MetricSet& metrics, std::size_t capacity);

}  // namespace metric_bisect
