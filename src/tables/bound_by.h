// What limits a kernel, judged as ncu's SpeedOfLight does. docs/collecting.md has the rule.
#pragma once

#include "base/strings.h"
#include "tables/merge.h"
#include "tables/trace.h"

namespace metric_bisect {

constexpr const char* kBandwidthColumn = "GB/s";
constexpr const char* kBoundColumn = "bound_by";

// Metrics that are each a percentage of a peak, over the whole GPU and the whole launch.
struct Utilisations {
  Strings compute;
  Strings memory;
  Strings activity;  // how long the SMs have any work
};

// Adds those two columns, where the table has the metrics for them. A row is a launch, or the mean of one
// kernel and shape. `trace` may be null.
void add_bounds(Merged& merged, const Utilisations& metrics, const Trace* trace);

}  // namespace metric_bisect
