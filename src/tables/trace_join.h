// Puts the values that the counters gave beside a trace of the same program.
#pragma once

#include <memory>

#include "tables/trace.h"

namespace metric_bisect {

// A row for each of the trace's, and then for each measured launch that the trace lacks. Launches are paired
// as in launch_matching.h. Of a pair that is refuted, the row has the counters' values, or the trace's if the
// counters' run was cut short.
Merged join_launches(Merged measured, const std::shared_ptr<const Trace>& trace, bool has_own_run);

// Both have a row for each kernel and shape. The order and `launches` are those of `timed`.
Merged join_kernels(const Merged& measured, const Merged& timed, bool has_own_run);

}  // namespace metric_bisect
