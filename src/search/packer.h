#pragma once

#include <optional>

#include "search/faults.h"
#include "search/hints.h"
#include "search/ledger.h"

namespace metric_bisect {

// Lists up to this long are always packed by exact first fit.
constexpr std::size_t kLongestExactPacking = 400;

// First fit in the list's order: each group in turn takes every remaining metric that it passes with. Metrics
// that fail alone go to `faults`. Nothing if some metric neither passes nor fails alone.
//
// First fit costs a probe for each metric and each group that turns it down. On a longer list, a group that
// turns down several metrics of a cluster in a row tries fewer and fewer of those that follow. The
// room that this leaves is then filled from the smallest groups.
std::optional<std::vector<MetricSet>> pack(Ledger& ledger, const Hints& hints, MetricList order,
                                           Faults& faults);

// Joins any two groups that pass together.
void join_groups(Ledger& ledger, const Faults& faults, std::vector<MetricSet>& groups);

}  // namespace metric_bisect
