// One try at the whole problem, on what the ledger holds so far.
#pragma once

#include "search/search.h"
#include "search/strategies/hints.h"

namespace metric_bisect {

// An attempt fills the solution as it goes, so that a stop leaves what was proved. Throws Stopped or
// EvidenceChanged.
void attempt(Oracle& oracle, Ledger& ledger, const Hints& hints, const Problem& problem, Solution& solution);

}  // namespace metric_bisect
