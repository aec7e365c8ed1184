#pragma once

#include <optional>

#include "search/faults.h"
#include "search/ledger.h"

namespace metric_bisect {

// Lists up to this long are always packed by exact first fit, which takes about 7,000 probes for them.
constexpr std::size_t kLongestExactPacking = 400;

struct PackingOptions {
  bool gallops = true;  // after a few metrics have fitted, add them in blocks of growing size
  // By metric. With these, a group that turns down several metrics of a cluster in a row tries fewer and
  // fewer of those that follow. Without, it is exact first fit, at a probe for each metric and each group
  // that turns it down.
  const std::vector<std::uint32_t>* clusters = nullptr;
};

// First fit in the list's order: each group in turn takes every remaining metric that it succeeds with.
// Metrics that fail alone go to `faults`. Nothing if some metric neither succeeds nor fails alone.
std::optional<std::vector<MetricSet>> pack(Ledger& ledger, MetricList order, const PackingOptions& options,
                                           Faults& faults);

// Joins any two groups that succeed together.
void join_groups(Ledger& ledger, const Faults& faults, std::vector<MetricSet>& groups);

}  // namespace metric_bisect
