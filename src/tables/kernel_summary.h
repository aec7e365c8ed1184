// --table kernels: a row for each device, kernel and shape, most time first.
#pragma once

#include "tables/merge.h"

namespace metric_bisect {

constexpr const char* kTimeMetric = "gpu__time_duration.sum";

// The column that says how long a launch took: its time, or failing that its cycles.
std::optional<std::size_t> time_column(const Table& table);

// Each value becomes the mean over the launches that have it, and each `.sum` gets a column `total:NAME` too.
// Where only a sample was measured, `launches` still counts them all, and `estimated_total:NAME` has the mean
// times that. With no time column, the kernels with the most launches come first.
Merged summarise_kernels(const Merged& launches);

}  // namespace metric_bisect
