// Compares what a command that ends cleanly has profiled with what the program launches.
#pragma once

#include "diagnose/survey.h"
#include "diagnose/workbench.h"

namespace metric_bisect {

// A finding if the command passes over kernels with no filter asking it to. It then tries the remedies too. A
// gap that proves no fault goes into `notes`.
std::optional<Finding> find_missed_kernels(const Inquiry& inquiry, const ExternalProfiler& profiler,
                                           const Survey& survey, const Attempt& worked, Workbench& bench,
                                           Messages& notes);

}  // namespace metric_bisect
