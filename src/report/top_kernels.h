// The summary that collect prints: the kernels that take the most time.
#pragma once

#include <string>

#include "report/screen.h"
#include "tables/trace.h"

namespace metric_bisect {

// `kernels` is from kernel_table, and `trace` may be null. Of `tensor_metrics`, the first that the table has
// gets a column. `path` is where the table is, or empty.
std::string top_kernels(const Merged& kernels, const Trace* trace, const Strings& tensor_metrics,
                        const std::string& path, const Screen& screen);

}  // namespace metric_bisect
