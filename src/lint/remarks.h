// Tells apart the ways in which the names of a list fail on one chip.
#pragma once

#include "lint/ncu_names.h"
#include "listing/chip_library.h"

namespace metric_bisect {

// The names that the report shows to fail by themselves.
Strings failing_alone(const Report& report);

// For each name of the job that fails in the report, or that calls for a warning. They have no places yet.
std::vector<Remark> remarks_on(const Job& job, const Report& report, ChipLibrary& library, NcuNames& ncu);

// Says where the list has each remark's name, and puts them in the list's order.
void place_remarks(const MetricSpec& list, const Catalog& catalog, std::vector<Remark>& remarks);

// A warning for each word of a file that may be a metric, and was not read as one.
std::vector<Remark> remarks_on_doubtful(const MetricSpec& list, const RuleBase& rules);

}  // namespace metric_bisect
