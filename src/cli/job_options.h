// The options that the probing commands share.
#pragma once

#include "cli/options.h"
#include "probing/job.h"

namespace metric_bisect {

// Which device, and how probes are run.
void add_device_options(Options& options);
// Those, and which profiler and program.
void add_profiler_options(Options& options);
void add_metrics_option(Options& options);
// Those, and the targets that need no GPU.
void add_target_options(Options& options);
// Those, and the search's own.
void add_search_options(Options& options);

// As the user named them, in order.
Strings chips_from(const Options& options);

// `usual` is the target where the options say nothing.
Job job_from(const Options& options, const Arguments& arguments, Target usual = {});

}  // namespace metric_bisect
