// --table kernels, and what the summary is made from.
#pragma once

#include "tables/trace.h"

namespace metric_bisect {

constexpr const char* kTotalDurationColumn = "total:duration";
constexpr const char* kShareColumn = "share";

// The launches summarised, with each kernel's total time and its share of all kernels' time. Those come from
// the trace if there is one, and `trace` may be null.
Merged kernel_table(const Merged& launches, const Trace* trace, bool trace_has_own_run = true);

}  // namespace metric_bisect
