// The options that choose among a program's launches.
#pragma once

#include "cli/options.h"
#include "probing/job.h"

namespace metric_bisect {

void add_selection_options(Options& options);
// Lays the options over the selection that the job's target has already.
void take_selection(const Options& options, Job& job);

}  // namespace metric_bisect
