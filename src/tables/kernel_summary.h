// Summarises launches: a row for each device, kernel and shape, most time first.
#pragma once

#include "tables/merge.h"
#include "tables/trace.h"

namespace metric_bisect {

constexpr const char* kTimeMetric = "gpu__time_duration.sum";
constexpr const char* kEstimatePrefix = "estimated_total:";

// The column that says how long a launch took: its time, or failing that its cycles.
std::optional<std::size_t> time_column(const Table& table);
// That column, if it is in nanoseconds.
std::optional<std::size_t> nanoseconds_column(const Table& table);
// False where rotation gave a kernel no time. Any share of the total would then be too large.
bool has_every_time(const Table& kernels);

// For a row of a summary: its mean in that column, times its launches.
std::optional<double> total_of(const Row& kernel, std::size_t column);

// Each value becomes the mean over the launches that have it, and each `.sum` gets a column `total:NAME` too.
// Where only a sample was measured, `launches` still counts them all, and `estimated_total:NAME` has the mean
// times that. With no time column, the kernels with the most launches come first. Copies and memsets are left
// out.
Merged summarise_kernels(const Merged& launches);

// --table kernels, and what the summary is made from.
constexpr const char* kTotalDurationColumn = "total:duration";
constexpr const char* kShareColumn = "share";

// The launches summarised, with each kernel's total time and its share of all kernels' time. Those come from
// the trace if there is one, and `trace` may be null.
Merged kernel_table(const Merged& launches, const Trace* trace, bool trace_has_own_run = true);

}  // namespace metric_bisect
