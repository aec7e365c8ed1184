// Puts the values that the counters gave beside a trace of the same program, which is another run.
#pragma once

#include <memory>

#include "tables/trace.h"

namespace metric_bisect {

// A row for each of the trace's, and then for each measured launch that the trace lacks.
//
// Launches are paired by their order among those of one kernel and shape. A pair is joined only if both runs
// made as many of those, and its two times agree where the counters have a time. A run that broke (`is_whole`
// is false) may have made fewer. Of a pair that is not joined, the row has the counters' values if their run
// was whole, and otherwise the trace's.
Merged join_launches(Merged measured, bool is_whole, const std::shared_ptr<const Trace>& trace);

// Both have a row for each kernel and shape. The order and `launches` are those of `timed`.
Merged join_kernels(const Merged& measured, const Merged& timed);

}  // namespace metric_bisect
