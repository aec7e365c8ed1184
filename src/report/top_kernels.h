// The summary that collect prints: the kernels that take the most time. docs/collecting.md has the rule for
// "bound by".
#pragma once

#include <string>

#include "report/screen.h"
#include "tables/trace.h"

namespace metric_bisect {

// The metrics that it has a column for. Of each list, it takes the first that the table has.
struct OverviewMetrics {
  Strings tensor;
  Strings compute;
};

// `kernels` is from kernel_table, and `trace` may be null. `path` is where the table is, or empty.
std::string top_kernels(const Merged& kernels, const Trace* trace, const OverviewMetrics& metrics,
                        const std::string& path, const Screen& screen);

}  // namespace metric_bisect
