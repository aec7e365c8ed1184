// Real counters have slots: each metric takes some in one of several blocks, and a set fails when a block
// overflows. There are then far too many minimal sets to find them all, and any two of one block are one
// fault.
#pragma once

#include <optional>
#include <vector>

#include "search/faults.h"
#include "search/ledger.h"

namespace metric_bisect {

// Whether most sets of a quarter of the pool fail. A few conflicts among particular metrics do not do that.
bool is_crowded(Ledger& ledger, const MetricSet& pool);

// First fit, where a group is closed after a number of refusals. Metrics that fail alone go to `faults`.
// Nothing if some metric neither succeeds nor fails alone.
std::optional<std::vector<MetricSet>> pack_into_slots(Ledger& ledger, const MetricList& metrics,
                                                      Faults& faults);

// Gives the conflicts of one block one `block`, and looks among the sets that packing found to fail for
// blocks that have no conflict yet.
void find_limits(Ledger& ledger, const std::vector<MetricSet>& groups, Faults& faults);

// One example shows a limit, and each one more would cost probes to confirm.
void keep_one_conflict_of_each_block(Faults& faults);

}  // namespace metric_bisect
