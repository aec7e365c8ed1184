#pragma once

#include <optional>

#include "search/faults.h"
#include "search/hints.h"
#include "search/ledger.h"

namespace metric_bisect {

struct Split {
  // Each passed as it stands. Absent where only packing will do: the conflicts are large, many or unproved.
  std::optional<std::vector<MetricSet>> groups;
  std::size_t lower_bound = 1;
};

// Finds the faults among `metrics`, and splits those that pass alone into as few groups as the faults allow.
Split split_by_conflicts(Ledger& ledger, const Hints& hints, const MetricSet& metrics, Faults& faults);

}  // namespace metric_bisect
