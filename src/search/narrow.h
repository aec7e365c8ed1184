#pragma once

#include <optional>

#include "search/faults.h"
#include "search/ledger.h"

namespace metric_bisect {

struct NarrowingOptions {
  MetricSet pool;  // where to sample from, if the fault looks like a limit on size
  // Look for each partner at the head of the list first, where any member of a large class would do.
  bool partner_at_head = false;
};

// Narrows a failing list to a minimal set with the same signature. It changes signature only if the set that
// it arrives at holds a smaller one that fails in another way.
Fault narrow(Ledger& ledger, MetricList failing, const NarrowingOptions& options = {});

// Finds a metric that makes every set "cannot tell", so that it can be left out and hide nothing else.
// Looks in the sets that could not tell so far, among those that are within `metrics`. The metric that it
// gives cannot tell alone, nor beside a set that succeeds.
std::optional<Metric> isolate_untold(Ledger& ledger, const MetricSet& metrics);

}  // namespace metric_bisect
