// A short cut for the commonest fault with metrics: the profiler's message names the bad ones.
#pragma once

#include "diagnose/workbench.h"

namespace metric_bisect {

// Tries each metric that the outcome names by itself, and takes those that fail in the same way out of the
// recipe. Nothing if that leaves the recipe as it was, or would leave it with nothing to measure.
std::optional<Finding> take_out_named_metrics(const Inquiry& inquiry, const Outcome& outcome, Recipe& recipe);

}  // namespace metric_bisect
