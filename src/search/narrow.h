#pragma once

#include "search/faults.h"
#include "search/hints.h"
#include "search/ledger.h"

namespace metric_bisect {

// Narrows a failing list to a minimal set with the same signature. It changes signature only if the set that
// it arrives at holds a smaller one that fails in another way.
//
// `pool` is where to sample from if the fault looks like a limit on size. With `classes_likely`, each
// partner is first looked for at the head of the list, where any member of a large class would do.
Fault narrow(Ledger& ledger, const Hints& hints, MetricList failing, const MetricSet& pool,
             bool classes_likely);

}  // namespace metric_bisect
